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

static const struct engine engines[] = {
    {"perf", PROF_ENGINE_PERF, true, perf_and_timer_check, perf_relay_attach, perf_relay_detach, perf_relay_arm,
     perf_relay_disarm, perf_take},
    {"timer", PROF_ENGINE_TIMER, false, timer_check, timer_attach, timer_detach, timer_arm, timer_disarm, timer_take},
    {"itimer", PROF_ENGINE_ITIMER, false, itimer_check, itimer_attach, itimer_detach, itimer_arm, itimer_disarm,
     itimer_take},
};

static const struct engine *engine_by_id(prof_engine id)
{
    for (size_t index = 0; index < ARRAY_LENGTH(engines); index++)
        if (engines[index].id == id)
            return &engines[index];
    return NULL;
}

prof_engine engine_of_rank(size_t rank)
{
    return rank < ARRAY_LENGTH(engines) ? engines[rank].id : 0;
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

static prof_status choose_best(const struct engine **chosen, char **reason)
{
    struct buffer refusals = {0};
    for (size_t index = 0; index < ARRAY_LENGTH(engines); index++) {
        if (engines[index].check() == PROF_OK) {
            *chosen = &engines[index];
            *reason = index > 0 ? buffer_take(&refusals) : NULL;
            return PROF_OK;
        }
        buffer_printf(&refusals, "%s%s: %s", index > 0 ? ". " : "", engines[index].name, prof_last_error());
    }
    set_error("No sampling engine works here. %s", buffer_text(&refusals));
    buffer_free(&refusals);
    return PROF_ERR_UNAVAILABLE;
}

prof_status engine_choose(prof_engine wanted, const struct engine **chosen, char **reason)
{
    *reason = NULL;
    if (wanted == PROF_ENGINE_AUTO)
        return choose_best(chosen, reason);
    *chosen = engine_by_id(wanted);
    prof_status status = engine_check(wanted);
    if (status != PROF_OK && *chosen)
        set_error("The %s engine can't work here. %s", (*chosen)->name, prof_last_error());
    return status;
}
