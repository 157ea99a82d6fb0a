/* Durations in a fixed size: 8 buckets for each power of two, so that a bucket's middle is within 6.25%. */
#pragma once
#include <stdint.h>

#define HISTOGRAM_STEP_BITS 3
#define HISTOGRAM_STEPS (1u << HISTOGRAM_STEP_BITS)
#define HISTOGRAM_VALUE_BITS 44 /* over an hour of a 4 GHz counter; longer ones share the last bucket */
#define HISTOGRAM_BUCKETS ((HISTOGRAM_VALUE_BITS - HISTOGRAM_STEP_BITS + 1) * HISTOGRAM_STEPS)

struct histogram {
    uint64_t max;
    uint64_t counts[HISTOGRAM_BUCKETS];
};

/* For a value that fits in HISTOGRAM_VALUE_BITS. */
static inline unsigned histogram_bucket_in_range(uint64_t value)
{
    unsigned shift = 63u - (unsigned)__builtin_clzll(value | HISTOGRAM_STEPS) - HISTOGRAM_STEP_BITS;
    return shift * HISTOGRAM_STEPS + (unsigned)(value >> shift);
}

static inline unsigned histogram_bucket(uint64_t value)
{
    return value >> HISTOGRAM_VALUE_BITS ? HISTOGRAM_BUCKETS - 1 : histogram_bucket_in_range(value);
}

/* The value that stands for a bucket. */
static inline uint64_t histogram_middle(unsigned bucket)
{
    if (bucket < 2 * HISTOGRAM_STEPS)
        return bucket;
    unsigned shift = bucket / HISTOGRAM_STEPS - 1;
    return ((uint64_t)(HISTOGRAM_STEPS + bucket % HISTOGRAM_STEPS) << shift) + ((uint64_t)1 << (shift - 1));
}
