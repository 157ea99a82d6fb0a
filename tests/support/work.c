#include "tests/support/work.h"

#include "runtime/clock.h"

uint64_t steps_per_ms;

uint64_t thread_cpu_ns(void)
{
    return clock_ns(CLOCK_THREAD_CPUTIME_ID);
}

uint64_t wall_ns(void)
{
    return clock_ns(CLOCK_MONOTONIC);
}

/* The fastest of a few tries, since a virtual machine can stall during one. */
__attribute__((constructor)) static void calibrate(void)
{
    const uint64_t steps = 300000;
    for (int attempt = 0; attempt < 5; attempt++) {
        uint64_t rate = steps * NS_PER_MS / (1 + CPU_NS_OF(COMPUTE_STEPS(steps)));
        steps_per_ms = rate > steps_per_ms ? rate : steps_per_ms;
    }
}
