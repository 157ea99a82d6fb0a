/* splitmix64: fast and well mixed, from any state. Not for secrets. */
#pragma once
#include <stdint.h>

static inline uint64_t mix_bits(uint64_t bits)
{
    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return bits ^ bits >> 31;
}

static inline uint64_t random_next(uint64_t *state)
{
    return mix_bits(*state += UINT64_C(0x9e3779b97f4a7c15));
}

/* Uniform in [0, bound). */
static inline uint64_t random_below(uint64_t *state, uint64_t bound)
{
    return (uint64_t)((__extension__(unsigned __int128) random_next(state) * bound) >> 64);
}
