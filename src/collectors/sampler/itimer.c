#include "collectors/sampler/itimer.h"

#include <sys/time.h>

#include "collectors/sampler/timer.h"

atomic_bool itimer_may_create_timers;

static _Atomic uint64_t running_interval_ns; /* 0 while stopped */
static atomic_uint threads_without_timer;
static atomic_uint execs_under_way;

static void set_process_timer(uint64_t interval_ns)
{
    struct timeval interval = {.tv_sec = (time_t)(interval_ns / NS_PER_S),
                               .tv_usec = (suseconds_t)(interval_ns % NS_PER_S / NS_PER_US)};
    setitimer(ITIMER_PROF, &(struct itimerval){.it_interval = interval, .it_value = interval}, NULL);
}

static void run_at(uint64_t interval_ns)
{
    if (atomic_exchange(&running_interval_ns, interval_ns) != interval_ns && execs_under_way == 0)
        set_process_timer(interval_ns);
}

unsigned itimer_attach(struct sampled_thread *thread)
{
    if (itimer_may_create_timers && timer_attach(thread) == 0)
        return 0;
    threads_without_timer++;
    return clock_ns(thread_cpu_clock(thread->tid, CPU_CLOCK_EXACT)) != 0 ? TROUBLE_PROCESS_TIMER : 0;
}

void itimer_detach(struct sampled_thread *thread)
{
    if (thread->timer != NO_TIMER)
        timer_detach(thread);
    else if (--threads_without_timer == 0)
        run_at(0);
}

void itimer_arm(struct sampled_thread *thread, uint64_t interval_ns)
{
    /* It does not adapt: the tick is its fastest rate, and cheap enough for a long run. */
    const struct recording *recording = sampling_rcu.target;
    if (recording && recording->settings->hz <= 0)
        interval_ns = tick_ns / 2;
    timer_arm(thread, interval_ns);
    if (thread->timer == NO_TIMER)
        run_at(interval_ns);
}

/* The process's timer is shared, so it stops only when every thread is idle, and then all of them need arming again. */
void itimer_disarm(struct sampled_thread *thread)
{
    timer_disarm(thread);
    if (thread->timer != NO_TIMER || sampling_rcu.target)
        return;
    uint64_t interval_ns = running_interval_ns;
    run_at(0);
    FOR_EACH_SAMPLED_THREAD(each)
        each->armed = false;
    if (sampling_rcu.target)
        run_at(interval_ns);
}

/* The kernel spreads the signals unevenly, so a sample weighs what its own thread has used since its last. */
struct sample itimer_take(struct sampled_thread *thread, const siginfo_t *signal, uint64_t interval_ns)
{
    if (thread->timer != NO_TIMER)
        return timer_take(thread, signal, interval_ns > 0 && thread->interval_ns > tick_ns ? interval_ns : 0);
    uint64_t weight_ns = ticks_weight(thread, ticks_since_last(thread));
    return (struct sample){.weight_ns = weight_ns, .kind = SAMPLE_RUNNING, .on_tick = true};
}

bool itimer_is_ours(void)
{
    return running_interval_ns != 0;
}

void itimer_before_exec(void)
{
    if (execs_under_way++ == 0 && running_interval_ns != 0)
        set_process_timer(0);
}

void itimer_after_failed_exec(void)
{
    if (--execs_under_way == 0 && running_interval_ns != 0)
        set_process_timer(running_interval_ns);
}

void itimer_after_fork(void)
{
    running_interval_ns = 0;
    threads_without_timer = 0;
    execs_under_way = 0;
}
