#include "collectors/ticks.h"

#include <math.h>
#include <string.h>
#include <unistd.h>

#include "base/io.h"
#include "base/once.h"
#include "process/counter_events.h"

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

static struct reading origin;
static atomic_bool is_rate_known;

static void measure_rate(void)
{
    uint64_t known = tick_source.per_ns, rate = rate_since(origin);
    if (!is_rate_known) {
        tick_source.is_counter = rate != 0;
        tick_source.per_ns = rate != 0 ? rate : known;
        is_rate_known = true;
    } else if (rate > known - known / 32 && rate < known + known / 32) {
        tick_source.per_ns = rate;
    } else {
        /* A rate that is far off means that the machine was suspended, which stops only one of the clocks. */
        origin = read_both_clocks();
    }
}

/* Goes over to the monotonic clock for good, at the same rate. The caller can still read the counter. */
static void leave_counter(void)
{
    if (tick_source.is_counter && !is_rate_known)
        measure_rate();
    if (!tick_source.is_counter)
        return;
    struct reading now = read_both_clocks();
    tick_source.offset = now.ticks - ticks_of_ns(now.ns);
    tick_source.is_counter = false;
}

static void choose_clock(void)
{
    static const struct counter_listener listener = {leave_counter};
    if (tick_source.per_ns != 0)
        return;
    counter_events_listen(&listener);
    tick_source.per_ns = UINT64_C(1) << TICK_RATE_BITS;
    tick_source.is_counter = !counter_is_forbidden && counter_is_stable();
    origin = read_both_clocks();
}

void ticks_prepare(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    run_once(&once, choose_clock);
}

void ticks_measure_rate(void)
{
    ticks_prepare();
    if (tick_source.is_counter)
        measure_rate();
}
