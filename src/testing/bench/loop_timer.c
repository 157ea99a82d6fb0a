#include "testing/bench/loop_timer.h"

#include "runtime/clock.h"
#include "testing/bench/statistics.h"

/* The CPU clock is a system call that would swamp a short body, and a thread leaves the CPU only in a long stretch. */
#define LONG_STRETCH_NS (20 * NS_PER_US)

#define TRIALS 15
#define PAUSES_IN_A_TRIAL 16
#define TURNS_IN_A_TRIAL 10000

/* The time off the CPU since the last call. */
static int64_t move_anchor(struct loop_timer *timer, uint64_t now)
{
    uint64_t cpu = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    int64_t off_cpu = (int64_t)(now - timer->anchor_wall) - (int64_t)(cpu - timer->anchor_cpu);
    timer->anchor_wall = now;
    timer->anchor_cpu = cpu;
    return off_cpu;
}

static void end_stretch(struct loop_timer *timer)
{
    uint64_t now = clock_ns(CLOCK_MONOTONIC), length = now - timer->switched_at;
    timer->wall_ns += length;
    timer->switched_at = now;
    if (length > LONG_STRETCH_NS)
        timer->off_cpu_ns += move_anchor(timer, now);
}

/* The kernel often preempts a thread as it reads its CPU clock, so that read stays outside the wall time. */
void loop_timer_start(struct loop_timer *timer)
{
    timer->anchor_cpu = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    timer->anchor_wall = timer->switched_at = clock_ns(CLOCK_MONOTONIC);
}

void loop_timer_stop(struct loop_timer *timer)
{
    end_stretch(timer);
}

__attribute__((noinline)) void loop_timer_pause(struct loop_timer *timer)
{
    end_stretch(timer);
    timer->pauses++;
}

__attribute__((noinline)) void loop_timer_resume(struct loop_timer *timer)
{
    uint64_t now = clock_ns(CLOCK_MONOTONIC);
    if (now - timer->switched_at > LONG_STRETCH_NS)
        loop_timer_start(timer);
    else
        timer->switched_at = now;
}

double loop_timer_pause_cost(void)
{
    double costs[TRIALS];
    for (size_t trial = 0; trial < TRIALS; trial++) {
        struct loop_timer timer = {0};
        loop_timer_start(&timer);
        loop_timer_pause(&timer);
        timer.wall_ns = 0;
        for (size_t i = 0; i < PAUSES_IN_A_TRIAL; i++) {
            loop_timer_resume(&timer);
            loop_timer_pause(&timer);
        }
        costs[trial] = (double)timer.wall_ns / PAUSES_IN_A_TRIAL;
    }
    return estimate_median(costs, TRIALS).median;
}

/* Aligned, since a loop that crosses a cache line can take twice as long. */
__attribute__((noinline, aligned(64))) static void turn_idly(void)
{
    for (register unsigned left = TURNS_IN_A_TRIAL; left > 0; left--)
        __asm__ volatile("" : "+r"(left));
}

double loop_timer_empty_loop(void)
{
    double turns[TRIALS];
    for (size_t trial = 0; trial < TRIALS; trial++) {
        uint64_t began = clock_ns(CLOCK_MONOTONIC);
        turn_idly();
        turns[trial] = (double)(clock_ns(CLOCK_MONOTONIC) - began) / TURNS_IN_A_TRIAL;
    }
    return estimate_median(turns, TRIALS).median;
}
