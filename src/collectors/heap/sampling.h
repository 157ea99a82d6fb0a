/*
 * Which allocations are recorded. Each thread lays the bytes that it allocates end to end, and marks points among them
 * at exponential distances. A block that covers a point is a sample. The distribution has no memory, so a thread may
 * draw afresh, or ignore a sample, at any time without biasing the rest.
 */
#pragma once
#include <stddef.h>

#include "runtime/thread.h"

#define SAMPLE_NOTHING 0
#define SAMPLE_EVERYTHING 1

struct countdown {
    uint64_t bytes_left;
    uint64_t era;
    uint64_t random;
};

extern HOT_TLS struct countdown countdown;
extern __attribute__((visibility("hidden"))) _Atomic uint64_t sampling_era;

/* Every thread goes over to this mean distance at its next allocation. */
void sampling_set_interval(uint64_t interval);

/* The common case: true if the block is no sample. A block takes one byte more than its size, so empty ones count. */
static inline __attribute__((always_inline)) bool sampling_skips(size_t size)
{
    if (__builtin_expect(size >= countdown.bytes_left, 0) ||
        __builtin_expect(countdown.era != atomic_load_explicit(&sampling_era, memory_order_relaxed), 0))
        return false;
    countdown.bytes_left -= size + 1;
    return true;
}

/* Decides for a block that was not skipped. */
bool sampling_takes(size_t size);

/* Changes whenever this thread has been asked about a block. */
static inline __attribute__((always_inline)) uint64_t sampling_mark(void)
{
    return countdown.bytes_left + countdown.random;
}

/* What a sample stands for, in fixed point: rounding each to whole blocks would be off by up to a third. */
#define WEIGHT_BYTE_BITS 8
#define WEIGHT_BLOCK_BITS 16

struct weight {
    uint64_t bytes, blocks;
};

/* From here on exp(-x) is lost in rounding, and further on it would underflow and set errno. */
#define CERTAIN_INTERVALS 40

struct weight sampling_weight_by_chance(size_t size, uint64_t interval);

static inline struct weight sampling_weight(size_t size, uint64_t interval)
{
    if (interval == SAMPLE_EVERYTHING || size / CERTAIN_INTERVALS >= interval)
        return (struct weight){(uint64_t)size << WEIGHT_BYTE_BITS, 1 << WEIGHT_BLOCK_BITS};
    return sampling_weight_by_chance(size, interval);
}

static inline uint64_t weight_rounded(uint64_t weight, unsigned fraction_bits)
{
    return (weight + (UINT64_C(1) << (fraction_bits - 1))) >> fraction_bits;
}
