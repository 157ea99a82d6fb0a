/* Prints the largest relative error of the counter's rate after a suspend, which stops only the monotonic clock. */
#include <math.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "collectors/ticks.h"

struct tick_source tick_source;
static uint64_t suspended_ns;

int clock_gettime(clockid_t clock_id, struct timespec *tp)
{
    int result = (int)syscall(SYS_clock_gettime, clock_id, tp);
    *tp = timespec_of(timespec_ns(*tp) - suspended_ns);
    return result;
}

static double rate_after(useconds_t pause_us)
{
    usleep(pause_us);
    ticks_measure_rate();
    return (double)tick_source.per_ns;
}

int main(void)
{
    rate_after(0);
    double truth = rate_after(5000), worst = 0;
    suspended_ns = 5 * NS_PER_MS;
    for (int step = 0; step < 50; step++)
        worst = fmax(worst, fabs(rate_after(5000) / truth - 1));
    printf("%s %f\n", ticks_come_from_counter() ? "counter" : "clock", worst);
    return 0;
}
