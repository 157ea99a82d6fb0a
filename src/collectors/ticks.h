/* The clock of calls, blocks and events: the processor's counter where that is stable, else the monotonic clock. */
#pragma once
#include <stdatomic.h>

#include "runtime/clock.h"
#include "runtime/counter.h"

#define TICK_RATE_BITS 32

struct tick_source {
    atomic_bool is_counter;
    _Atomic uint64_t per_ns; /* with TICK_RATE_BITS binary places */
    _Atomic uint64_t offset; /* lets the clock go on where the counter left off */
};

extern struct tick_source tick_source __attribute__((visibility("hidden")));

/* Chooses the clock, after which it can be read. Any thread may call it, but not from a hook. */
void ticks_prepare(void);

/* The same, and measures its rate, which may take 50 us. Later calls make the rate more exact. */
void ticks_measure_rate(void);

static inline bool ticks_come_from_counter(void)
{
    return atomic_load_explicit(&tick_source.is_counter, memory_order_relaxed);
}

static inline uint64_t ticks_of_ns(uint64_t ns)
{
    uint64_t rate = atomic_load_explicit(&tick_source.per_ns, memory_order_relaxed);
    return (uint64_t)(__extension__(unsigned __int128) ns * rate >> TICK_RATE_BITS);
}

static __attribute__((noinline, cold, unused)) uint64_t ticks_of_clock(void)
{
    cpu_fence();
    uint64_t ns = clock_ns(CLOCK_MONOTONIC);
    cpu_fence();
    return ticks_of_ns(ns) + tick_source.offset;
}

/* The cheapest reading. It may overlap with the instructions around it. */
static inline uint64_t ticks_now(void)
{
    return __builtin_expect(ticks_come_from_counter(), 1) ? cpu_counter() : ticks_of_clock();
}

/* Everything before the reading has finished, and nothing after it has begun. */
static inline uint64_t ticks_fenced(void)
{
    if (__builtin_expect(!ticks_come_from_counter(), 0))
        return ticks_of_clock();
    cpu_fence();
    uint64_t ticks = cpu_counter();
    cpu_fence();
    return ticks;
}

static inline double ns_per_tick(void)
{
    return (double)(UINT64_C(1) << TICK_RATE_BITS) / (double)tick_source.per_ns;
}

/* Zero if the clock ran backwards, as two processors' counters may by a little. */
static inline uint64_t ticks_between(uint64_t earlier, uint64_t later)
{
    return later > earlier ? later - earlier : 0;
}
