#include "collectors/tracer/ticks.h"

#include <math.h>
#include <unistd.h>

#include "base/io.h"

#define FIRST_MEASUREMENT_NS (50 * NS_PER_US)
#define MOST_READINGS 10000 /* they take far longer than that, unless a test has frozen the clock */

struct reading {
    uint64_t ticks;
    uint64_t ns;
};

/* The kernel checks the counter against other clocks, and withdraws it if it drifts or differs between processors. */
static bool counter_is_stable(void)
{
    struct buffer sources = {0};
    int error = read_path("/sys/devices/system/clocksource/clocksource0/available_clocksource", 4096, &sources);
    bool is_offered = error || sources.size == 0 || strstr(buffer_text(&sources), CPU_CLOCKSOURCE);
    buffer_free(&sources);
    return cpu_counter_is_invariant() && is_offered;
}

/* The narrowest of a few tries, since an interrupt may part the two clocks. */
static struct reading read_both_clocks(void)
{
    struct reading best = {0};
    uint64_t narrowest = UINT64_MAX;
    for (int attempt = 0; attempt < 4; attempt++) {
        uint64_t before = ticks_fenced();
        uint64_t ns = clock_ns(CLOCK_MONOTONIC);
        uint64_t width = ticks_fenced() - before;
        if (width < narrowest) {
            narrowest = width;
            best = (struct reading){before + width / 2, ns};
        }
    }
    return best;
}

/* 0 if the clock does not move on. */
static uint64_t rate_since(struct reading origin)
{
    for (int count = 0; count < MOST_READINGS; count++) {
        struct reading now = read_both_clocks();
        if (now.ns >= origin.ns + FIRST_MEASUREMENT_NS)
            return (uint64_t)ldexp((double)ticks_between(origin.ticks, now.ticks) / (double)(now.ns - origin.ns),
                                   TICK_RATE_BITS);
    }
    return 0;
}

void ticks_measure_rate(void)
{
    static struct reading origin;
    uint64_t known = tick_source.per_ns;
    if (known == 0) {
        tick_source.is_counter = !counter_is_forbidden && counter_is_stable();
        origin = read_both_clocks();
        uint64_t rate = tick_source.is_counter ? rate_since(origin) : 0;
        tick_source.is_counter = rate != 0;
        tick_source.per_ns = rate != 0 ? rate : UINT64_C(1) << TICK_RATE_BITS;
    } else if (tick_source.is_counter) {
        /* A rate that is far off means that the machine was suspended, which stops only one of the clocks. */
        uint64_t rate = rate_since(origin);
        if (rate > known - known / 32 && rate < known + known / 32)
            tick_source.per_ns = rate;
        else
            origin = read_both_clocks();
    }
}

void ticks_leave_counter(void)
{
    if (!tick_source.is_counter)
        return;
    struct reading now = read_both_clocks();
    tick_source.offset = now.ticks - ticks_of_ns(now.ns);
    tick_source.is_counter = false;
}
