/* Raw system calls throughout: libc's timer_t is opaque, and its timer functions are not all signal-safe. */
#include "collectors/sampler/timer.h"

#include <sys/syscall.h>
#include <unistd.h>

unsigned timer_attach(struct sampled_thread *thread)
{
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = sampling_signal};
    event._sigev_un._tid = thread->tid;
    /* This clock moves by whole ticks, so even a thread that lives for less than one has its fair chance. */
    clockid_t clock = thread_cpu_clock(thread->tid, CPU_CLOCK_USER_AND_SYSTEM);
    int timer = NO_TIMER;
    if (syscall(SYS_timer_create, clock, &event, &timer) != 0)
        return TROUBLE_NO_TIMER;
    thread->timer = timer;
    return 0;
}

void timer_detach(struct sampled_thread *thread)
{
    int timer = atomic_exchange(&thread->timer, NO_TIMER);
    if (timer != NO_TIMER)
        syscall(SYS_timer_delete, timer);
}

static void set_timer(const struct sampled_thread *thread, uint64_t first_ns, uint64_t interval_ns)
{
    struct itimerspec times = {.it_value = timespec_of(first_ns), .it_interval = timespec_of(interval_ns)};
    if (thread->timer != NO_TIMER)
        syscall(SYS_timer_settime, thread->timer, 0, &times, NULL);
}

/*
 * Not through libc, whose function ThreadSanitizer replaces. If that is called in a handler just as another signal
 * comes, gcc 12's leaves the thread with every signal blocked.
 */
uint64_t direct_clock_ns(clockid_t clock)
{
    struct timespec now;
    return syscall(SYS_clock_gettime, clock, &now) == 0 ? timespec_ns(now) : 0;
}

static struct ticks read_ticks(pid_t tid)
{
    return (struct ticks){.all_ns = direct_clock_ns(thread_cpu_clock(tid, CPU_CLOCK_USER_AND_SYSTEM)),
                          .user_ns = direct_clock_ns(thread_cpu_clock(tid, CPU_CLOCK_USER))};
}

void ticks_start_counting(struct sampled_thread *thread)
{
    struct ticks now = read_ticks(thread->tid);
    thread->last_ticked_ns = now.all_ns;
    thread->last_user_ns = now.user_ns;
}

struct ticks ticks_since_last(struct sampled_thread *thread)
{
    struct ticks now = read_ticks(0);
    return (struct ticks){.all_ns = minus_or_zero(now.all_ns, atomic_exchange(&thread->last_ticked_ns, now.all_ns)),
                          .user_ns = minus_or_zero(now.user_ns, atomic_exchange(&thread->last_user_ns, now.user_ns))};
}

uint64_t ticks_weight(struct sampled_thread *thread, struct ticks ticks)
{
    if (ticks.all_ns == 0 || !thread->awaits_first_sample)
        return ticks.all_ns;
    thread->awaits_first_sample = false;
    return ticks.all_ns > thread->interval_ns ? ticks.all_ns : thread->interval_ns;
}

void timer_slow_down(struct sampled_thread *thread)
{
    set_timer(thread, TICKS_WHEN_SLOWED * tick_ns, TICKS_WHEN_SLOWED * tick_ns);
}

void timer_fire_on_every_tick(struct sampled_thread *thread)
{
    thread->user_ticks_in_a_row = 0;
    set_timer(thread, NS_PER_US, tick_ns / 2);
}

void timer_arm(struct sampled_thread *thread, uint64_t interval_ns)
{
    thread->interval_ns = interval_ns;
    thread->awaits_first_sample = true;
    thread->user_ticks_in_a_row = 0;
    ticks_start_counting(thread);
    if (interval_ns <= tick_ns)
        timer_fire_on_every_tick(thread);
    else
        set_timer(thread, 1 + thread_random_below(thread, interval_ns), interval_ns);
}

void timer_disarm(struct sampled_thread *thread)
{
    set_timer(thread, 0, 0);
}

static void follow_interval(struct sampled_thread *thread, uint64_t wanted_ns)
{
    /* The first sample made up for an end of the thread that was one short interval away. That no longer holds. */
    if (wanted_ns > tick_ns && wanted_ns > thread->interval_ns * 3 / 2) {
        timer_arm(thread, wanted_ns);
    } else if (wanted_ns > tick_ns && needs_new_interval(thread, wanted_ns)) {
        uint64_t interval = choose_new_interval(thread, wanted_ns);
        set_timer(thread, interval, interval);
    } else if (wanted_ns != 0 && wanted_ns <= tick_ns && thread->interval_ns > tick_ns) {
        thread->interval_ns = wanted_ns;
        timer_fire_on_every_tick(thread);
    }
}

struct sample timer_take(struct sampled_thread *thread, const siginfo_t *signal, uint64_t interval_ns)
{
    if (signal->si_code != SI_TIMER)
        return (struct sample){0};
    struct ticks ticks = ticks_since_last(thread);
    if (timer_is_slowed(thread)) { /* its event has gone */
        timer_arm(thread, tick_ns);
        return (struct sample){0};
    }
    if (ticks_show_masking(ticks, thread->interval_ns))
        return (struct sample){.was_masked = true};
    struct sample sample = {.weight_ns = ticks_weight(thread, ticks), .kind = SAMPLE_RUNNING, .on_tick = true};
    follow_interval(thread, interval_ns);
    return sample;
}
