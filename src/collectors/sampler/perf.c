#include "collectors/sampler/perf.h"

#include <linux/perf_event.h>
#include <sys/ioctl.h>

#include "collectors/sampler/timer.h"

/*
 * Only the handler slows an event down. So that a thread that blocks the signal does not pay for a dense rate for
 * ever, the kernel stops the event once this many overflows have gone unanswered.
 */
#define OVERFLOW_BUDGET 64u

/* The random first interval repeats until its signal is handled, so it can't be much shorter than a sample takes. */
#define SHORTEST_FIRST_NS (20 * NS_PER_US)

atomic_bool perf_limits_are_safe;

bool perf_event_is_ours(const struct sampled_thread *thread)
{
    uint64_t id = 0;
    return thread->event != NO_DESCRIPTOR && ioctl(thread->event, PERF_EVENT_IOC_ID, &id) == 0 &&
           id == thread->event_id;
}

static void start_event(struct sampled_thread *thread, uint64_t interval_ns)
{
    thread->event_silence_ns = 0;
    ioctl(thread->event, PERF_EVENT_IOC_PERIOD, &interval_ns);
    /* One extra, for the overflow that now and then merges with the timer's signal and is not counted. */
    unsigned top_up = OVERFLOW_BUDGET - atomic_exchange(&thread->event_budget, OVERFLOW_BUDGET) + 1;
    if (perf_limits_are_safe)
        ioctl(thread->event, PERF_EVENT_IOC_REFRESH, top_up);
    else
        ioctl(thread->event, PERF_EVENT_IOC_ENABLE, 0);
}

void perf_arm(struct sampled_thread *thread, uint64_t interval_ns)
{
    if (!perf_event_is_ours(thread)) {
        thread->event = NO_DESCRIPTOR;
        timer_arm(thread, interval_ns);
        return;
    }
    thread->interval_ns = interval_ns;
    thread->awaits_first_sample = true;
    ticks_start_counting(thread);
    timer_fire_on_every_tick(thread);
    uint64_t first = thread_random_below(thread, interval_ns);
    uint64_t shortest = perf_limits_are_safe ? SHORTEST_FIRST_NS : interval_ns / 2;
    start_event(thread, first < shortest ? shortest : first);
}

void perf_disarm(struct sampled_thread *thread)
{
    if (perf_event_is_ours(thread))
        ioctl(thread->event, PERF_EVENT_IOC_DISABLE, 0);
    timer_disarm(thread);
}

static void change_interval(struct sampled_thread *thread, uint64_t wanted_ns)
{
    thread->awaits_first_sample = false;
    uint64_t interval = choose_new_interval(thread, wanted_ns ? wanted_ns : thread->interval_ns);
    thread->event_not_before_ns = clock_ns(CLOCK_MONOTONIC) + interval / 2;
    if (perf_event_is_ours(thread))
        start_event(thread, interval);
}

/* A short first interval may have run out again while its signal was being handled. */
static bool is_left_over(struct sampled_thread *thread)
{
    if (thread->event_not_before_ns == 0 || thread->awaits_first_sample)
        return false;
    if (clock_ns(CLOCK_MONOTONIC) < thread->event_not_before_ns)
        return true;
    thread->event_not_before_ns = 0;
    return false;
}

static struct sample take_overflow(struct sampled_thread *thread, uint64_t wanted_ns)
{
    if (thread->event_budget > 0)
        thread->event_budget--;
    if (is_left_over(thread))
        return (struct sample){0};
    atomic_store_explicit(&thread->event_silence_ns, 0, memory_order_relaxed);
    struct sample sample = {.weight_ns = thread->interval_ns, .kind = SAMPLE_RUNNING};
    if (thread->awaits_first_sample || needs_new_interval(thread, wanted_ns) ||
        thread->event_budget < OVERFLOW_BUDGET / 2)
        change_interval(thread, wanted_ns);
    return sample;
}

/* The event should have fired by now. Its budget ran out, or the program closed it. */
static struct sample revive_or_replace(struct sampled_thread *thread, struct sample sample, uint64_t wanted_ns)
{
    if (perf_event_is_ours(thread)) {
        thread->event_silence_ns = 0;
        if (sample.was_masked) {
            thread->event_budget = 0;
            change_interval(thread, wanted_ns);
        } else if (perf_limits_are_safe) {
            /* More likely its overflows all fell in the kernel. Starting the interval afresh would bias the samples. */
            ioctl(thread->event, PERF_EVENT_IOC_REFRESH, 1);
        }
        return sample;
    }
    thread->event = NO_DESCRIPTOR;
    thread->awaits_first_sample = false;
    uint64_t missed_ns = sample.was_masked ? 0 : sample.weight_ns + thread->event_silence_ns;
    return (struct sample){missed_ns, SAMPLE_RUNNING, true, sample.was_masked, TROUBLE_EVENT_CLOSED};
}

static struct sample system_time_of(struct sampled_thread *thread, struct ticks ticks, bool may_slow_down)
{
    bool is_slowed = timer_is_slowed(thread);
    uint64_t system_ns = minus_or_zero(ticks.all_ns, ticks.user_ns);
    bool was_masked = ticks_show_masking(ticks, (is_slowed ? TICKS_WHEN_SLOWED : 1) * tick_ns);
    if (is_slowed && (system_ns > 0 || !may_slow_down))
        timer_fire_on_every_tick(thread);
    else if (system_ns > 0)
        thread->user_ticks_in_a_row = 0;
    else if (!is_slowed && may_slow_down && ++thread->user_ticks_in_a_row == USER_TICKS_BEFORE_SLOWING)
        timer_slow_down(thread);
    /* Of several ticks, the last is probably not in the kernel unless most were. */
    bool is_placed = !was_masked && (!is_slowed || system_ns >= ticks.user_ns);
    return (struct sample){is_placed ? system_ns : 0, SAMPLE_SYSTEM, true, was_masked, 0};
}

static struct sample take_tick(struct sampled_thread *thread, uint64_t wanted_ns)
{
    struct ticks ticks = ticks_since_last(thread);
    struct sample sample = system_time_of(thread, ticks, true);
    thread->event_silence_ns += ticks.user_ns;
    uint64_t leeway_ns = (timer_is_slowed(thread) ? TICKS_WHEN_SLOWED + 1 : 2) * tick_ns;
    if (sample.was_masked || thread->event_silence_ns > thread->interval_ns + leeway_ns)
        return revive_or_replace(thread, sample, wanted_ns);
    /* The first interval is being spent in the kernel, over and over. It must not stay that short. */
    if (thread->awaits_first_sample && sample.weight_ns >= thread->interval_ns)
        change_interval(thread, wanted_ns);
    return sample;
}

struct sample perf_take(struct sampled_thread *thread, const siginfo_t *signal, uint64_t interval_ns)
{
    if (thread->event == NO_DESCRIPTOR)
        return timer_take(thread, signal, interval_ns);
    if (signal->si_code == SI_TIMER)
        return take_tick(thread, interval_ns);
    if ((signal->si_code == POLL_IN || signal->si_code == POLL_HUP) && signal->si_fd == thread->event)
        return take_overflow(thread, interval_ns);
    return (struct sample){0};
}

struct sample perf_take_remote(struct sampled_thread *thread, const siginfo_t *signal)
{
    if (signal->si_code == POLL_IN)
        return (struct sample){.weight_ns = remote_event_weight(&thread->remote), .kind = SAMPLE_RUNNING};
    /* The first signal moves the timer to every tick, since only a single tick tells system time from user time. */
    if (signal->si_code != SI_TIMER || thread->interval_ns > tick_ns)
        return timer_take(thread, signal, tick_ns);
    return system_time_of(thread, ticks_since_last(thread), !tick_audit_wants_stack(thread));
}
