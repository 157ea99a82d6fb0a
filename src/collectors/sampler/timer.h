/* The timer engine: a POSIX timer on each thread's CPU clock, which the kernel checks on its tick. Signal-safe. */
#pragma once
#include "collectors/sampler/engine.h"

unsigned timer_attach(struct sampled_thread *thread);
void timer_detach(struct sampled_thread *thread);
void timer_arm(struct sampled_thread *thread, uint64_t interval_ns);
void timer_disarm(struct sampled_thread *thread);
struct sample timer_take(struct sampled_thread *thread, const siginfo_t *signal, uint64_t interval_ns);

/* The parts that the other engines are built from. */

struct ticks {
    uint64_t all_ns;
    uint64_t user_ns;
};

/* clock_ns, for a handler. */
uint64_t direct_clock_ns(clockid_t clock);

/*
 * Beside an event, the timer only looks for system time. After so many ticks without any, it looks less often until it
 * finds some. That misplaces under 3% of the time at worst, and halves the cost of a long run.
 */
#define USER_TICKS_BEFORE_SLOWING 128
#define TICKS_WHEN_SLOWED 4

static inline bool timer_is_slowed(const struct sampled_thread *thread)
{
    return thread->user_ticks_in_a_row >= USER_TICKS_BEFORE_SLOWING;
}

void timer_slow_down(struct sampled_thread *thread);
void timer_fire_on_every_tick(struct sampled_thread *thread);
void ticks_start_counting(struct sampled_thread *thread);

/* What the calling thread's tick clocks have gained since they were last read. */
struct ticks ticks_since_last(struct sampled_thread *thread);

/* The first sample after a random start stands for a whole interval, which makes up for the time after the last. */
uint64_t ticks_weight(struct sampled_thread *thread, struct ticks ticks);

/* A timer's signal waits out a long system call. It waits out user time only if it is blocked. */
static inline bool ticks_show_masking(struct ticks ticks, uint64_t interval_ns)
{
    return ticks.user_ns > interval_ns + 2 * tick_ns;
}

/* For another thread. Its timer ran out long ago, and no handler ran: it blocks the signal, or the program took it. */
static inline bool timer_is_unanswered(const struct sampled_thread *thread)
{
    uint64_t user_ns = clock_ns(thread_cpu_clock(thread->tid, CPU_CLOCK_USER));
    return thread->armed && minus_or_zero(user_ns, thread->last_user_ns) > 4 * (thread->interval_ns + 2 * tick_ns);
}
