#include "collectors/heap/sampling.h"

#include <math.h>

#include "runtime/clock.h"
#include "runtime/code.h"
#include "runtime/float_state.h"
#include "runtime/random.h"

HOT_TLS struct countdown countdown;
_Atomic uint64_t sampling_era = 1;
static _Atomic uint64_t current_interval;

void sampling_set_interval(uint64_t interval)
{
    atomic_store_explicit(&current_interval, interval, memory_order_relaxed);
    atomic_store_explicit(&sampling_era, sampling_era + 1, memory_order_release);
}

OVERHEAD_CODE static uint64_t draw_distance(void)
{
    if (countdown.random == 0)
        countdown.random = mix_bits(clock_ns(CLOCK_MONOTONIC)) ^ (uintptr_t)thread_self();
    uint64_t bits = random_next(&countdown.random);
    uint64_t interval = atomic_load_explicit(&current_interval, memory_order_relaxed);
    if (interval <= SAMPLE_EVERYTHING)
        return interval == SAMPLE_NOTHING ? UINT64_MAX : 0;
    struct float_state floats = float_state_reset();
    FLOAT_BARRIER(bits);
    FLOAT_BARRIER(interval);
    double distance = -log((double)((bits >> 11) + 1) * 0x1p-53) * (double)interval;
    uint64_t bytes = distance < 0x1p63 ? (uint64_t)distance : UINT64_MAX;
    FLOAT_BARRIER(bytes);
    float_state_restore(floats);
    return bytes;
}

OVERHEAD_CODE bool sampling_takes(size_t size)
{
    uint64_t era = atomic_load_explicit(&sampling_era, memory_order_acquire);
    if (countdown.era == era && atomic_load_explicit(&current_interval, memory_order_relaxed) == SAMPLE_EVERYTHING) {
        random_next(&countdown.random); /* which moves the mark */
        return true;
    }
    if (countdown.era != era) {
        countdown.era = era;
        countdown.bytes_left = draw_distance();
        if (sampling_skips(size))
            return false;
    }
    countdown.bytes_left = draw_distance();
    return true;
}

struct weight sampling_weight_by_chance(size_t size, uint64_t interval)
{
    struct float_state floats = float_state_reset();
    FLOAT_BARRIER(size);
    FLOAT_BARRIER(interval);
    double blocks = -1 / expm1(-((double)size + 1) / (double)interval);
    struct weight weight = {(uint64_t)(blocks * (double)size * (1 << WEIGHT_BYTE_BITS) + 0.5),
                            (uint64_t)(blocks * (1 << WEIGHT_BLOCK_BITS) + 0.5)};
    FLOAT_BARRIER(weight);
    float_state_restore(floats);
    return weight;
}
