#include "collectors/sampler/engines.h"

#include <errno.h>
#include <sys/time.h>

#include "base/array.h"
#include "base/buffer.h"
#include "collectors/sampler/itimer.h"
#include "collectors/sampler/perf_relay.h"
#include "collectors/sampler/perf_setup.h"
#include "collectors/sampler/seccomp.h"
#include "collectors/sampler/signals.h"
#include "collectors/sampler/timer.h"
#include "process/exec_events.h"

#define SHORTEST_TICK_NS (100 * NS_PER_US)

static prof_status timer_check(void)
{
    int number;
    prof_status status = signal_find_free(&number);
    if (status != PROF_OK)
        return status;
    timer_t timer;
    struct sigevent silent = {.sigev_notify = SIGEV_NONE};
    if (timer_create(thread_cpu_clock(0, CPU_CLOCK_USER_AND_SYSTEM), &silent, &timer) != 0)
        return fail_errno(PROF_ERR_UNAVAILABLE, errno, "A thread's CPU timer can't be created (%s)",
                          errno == EAGAIN ? "raise ulimit -i" : "a sandbox must allow timer_create");
    timer_delete(timer);
    return PROF_OK;
}

static prof_status perf_and_timer_check(void)
{
    prof_status status = timer_check();
    return status == PROF_OK ? perf_check() : status;
}

static void try_a_timer(void)
{
    timer_t timer;
    timer_create(CLOCK_THREAD_CPUTIME_ID, &(struct sigevent){.sigev_notify = SIGEV_NONE}, &timer);
}

static prof_status itimer_check(void)
{
    static const struct exec_listener listener = {itimer_before_exec, itimer_after_failed_exec};
    struct itimerval running;
    if (getitimer(ITIMER_PROF, &running) != 0)
        return fail_errno(PROF_ERR_UNAVAILABLE, errno, "ITIMER_PROF is out of reach; use engine=timer");
    if (!signal_is_free(SIGPROF) || (timerisset(&running.it_value) && !itimer_is_ours()))
        return fail(PROF_ERR_UNAVAILABLE, "The program has its own SIGPROF handler or ITIMER_PROF timer, as one "
                                          "built with -pg does; engine=timer leaves them alone");
    if (!exec_events_listen(&listener))
        return fail(PROF_ERR_UNAVAILABLE, "ITIMER_PROF survives exec and would kill the new program, and exec can't "
                                          "be watched in a static link; use engine=timer");
    itimer_may_create_timers = !seccomp_is_filtering() || seccomp_child_survives(try_a_timer);
    return PROF_OK;
}

static unsigned attach_nothing(struct sampled_thread *thread)
{
    (void)thread;
    return 0;
}

static void do_nothing(struct sampled_thread *thread)
{
    (void)thread;
}

static void arm_nothing(struct sampled_thread *thread, uint64_t interval_ns)
{
    thread->interval_ns = interval_ns;
}

/* Best first. The last is the perf engine of a program that leaves no signal free, as a Go executable does. */
static const struct engine engines[] = {
    {"perf", PROF_ENGINE_PERF, true, false, perf_and_timer_check, perf_relay_attach, perf_relay_detach, perf_relay_arm,
     perf_relay_disarm, perf_take},
    {"timer", PROF_ENGINE_TIMER, false, false, timer_check, timer_attach, timer_detach, timer_arm, timer_disarm,
     timer_take},
    {"itimer", PROF_ENGINE_ITIMER, false, false, itimer_check, itimer_attach, itimer_detach, itimer_arm, itimer_disarm,
     itimer_take},
    {"perf", PROF_ENGINE_PERF, true, true, perf_check, attach_nothing, do_nothing, arm_nothing, do_nothing, NULL},
};
#define NAMED_ENGINES (ARRAY_LENGTH(engines) - 1)

static const struct engine *engine_by_id(prof_engine id)
{
    for (size_t index = 0; index < NAMED_ENGINES; index++)
        if (engines[index].id == id)
            return &engines[index];
    return NULL;
}

prof_engine engine_of_rank(size_t rank)
{
    return rank < NAMED_ENGINES ? engines[rank].id : 0;
}

const char *engine_name(prof_engine engine)
{
    const struct engine *found = engine_by_id(engine);
    return found ? found->name : engine == PROF_ENGINE_AUTO ? "auto" : NULL;
}

prof_status engine_check(prof_engine engine)
{
    const struct engine *found = engine_by_id(engine);
    if (!found)
        return fail(PROF_ERR_INVALID, "No engine has the number %d", (int)engine);
    return found->check();
}

const struct engine *engine_without_signals(prof_engine wanted)
{
    const struct engine *silent = &engines[NAMED_ENGINES];
    return (wanted == PROF_ENGINE_AUTO || wanted == silent->id) && silent->check() == PROF_OK ? silent : NULL;
}

/* gVisor claims a resolution of 1 ns for all its clocks, but its CPU clocks move as times(2) does. */
static uint64_t find_tick_ns(void)
{
    struct timespec resolution = {0};
    clock_getres(CLOCK_MONOTONIC_COARSE, &resolution);
    bool is_credible = timespec_ns(resolution) >= SHORTEST_TICK_NS;
    return is_credible ? timespec_ns(resolution) : NS_PER_S / (uint64_t)sysconf(_SC_CLK_TCK);
}

/* An overdue thread on timers gets an event too, but opening one may take 10 ms. */
#define TICKS_TO_EXPLAIN_A_BLOCK 4

/* Timers cost least, to start and to run. Threads that they would get wrong are left to tick_audit.h. */
static bool prefers_timers(const struct collector_settings *settings)
{
    if (settings->slow_ns && settings->slow_ns < TICKS_TO_EXPLAIN_A_BLOCK * tick_ns)
        return false;
    return settings->is_app_wide && (settings->hz <= 0 || NS_PER_S / (uint64_t)settings->hz >= tick_ns);
}

static const struct engine *first_that_works(const struct collector_settings *settings, struct buffer *refusals)
{
    if (settings->engine == PROF_ENGINE_AUTO && prefers_timers(settings) && timer_check() == PROF_OK)
        return engine_by_id(PROF_ENGINE_TIMER);
    for (const struct engine *engine = engines; engine < engines + NAMED_ENGINES; engine++) {
        if (settings->engine != PROF_ENGINE_AUTO && settings->engine != engine->id)
            continue;
        if (engine->check() == PROF_OK)
            return engine;
        if (settings->engine == PROF_ENGINE_AUTO)
            buffer_printf(refusals, "%s%s: ", refusals->size > 0 ? ". " : "", engine->name);
        buffer_append_text(refusals, prof_last_error());
    }
    return engine_without_signals(settings->engine);
}

prof_status engine_choose(const struct collector_settings *settings, const struct engine **chosen, char **reason)
{
    if (!engine_name(settings->engine))
        return engine_check(settings->engine);
    tick_ns = find_tick_ns();
    struct buffer refusals = {0};
    *chosen = first_that_works(settings, &refusals);
    if (!*chosen && settings->engine == PROF_ENGINE_AUTO)
        set_error("No sampling engine works here. %s", buffer_text(&refusals));
    else if (!*chosen)
        set_error("The %s engine can't work here. %s", engine_name(settings->engine), buffer_text(&refusals));
    *reason = *chosen && !(*chosen)->is_silent && refusals.size > 0 ? buffer_take(&refusals) : NULL;
    buffer_free(&refusals);
    return *chosen ? PROF_OK : PROF_ERR_UNAVAILABLE;
}
