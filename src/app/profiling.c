#include "app/profiling.h"

#include <pthread.h>
#include <stdatomic.h>

#include "app/exit_hooks.h"
#include "app/startup.h"
#include "base/log.h"
#include "collectors/sampler/sampler.h"
#include "model/profile.h"
#include "process/background.h"
#include "runtime/clock.h"
#include "session/control.h"

/* From the start of a stop. A signal's handler waits a little longer, so that what was not sent gets to the disk. */
#define UPLOAD_PATIENCE_NS (4500 * NS_PER_MS)

static _Atomic uint64_t token;
static uint64_t interval_ns, period_due_ns;
static uint64_t last_delivery_ns; /* when it began; 0 until then */

/* prof_flush and prof_stop get here without the writer's lock, so these have their own, which is taken last. */
static pthread_mutex_t app_output_lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic(struct app_output *) outlet;
static uint64_t min_duration_ns;
static bool is_complete;

enum delivery {
    DELIVER_DRAFT,
    DELIVER_PERIOD,
    DELIVER_LAST,
};

static prof_status deliver(const prof_profile *profile, enum delivery kind)
{
    prof_status status = PROF_OK;
    pthread_mutex_lock(&app_output_lock);
    if (outlet && !is_complete && (kind == DELIVER_PERIOD || profile->heading.elapsed_ns >= min_duration_ns))
        status =
            kind == DELIVER_DRAFT ? app_output_deliver_draft(outlet, profile) : app_output_deliver(outlet, profile);
    is_complete |= kind == DELIVER_LAST && !interval_ns; /* a period that was cut before it may still come */
    pthread_mutex_unlock(&app_output_lock);
    return status;
}

static prof_status write_for_session(const prof_profile *profile, bool is_last)
{
    return deliver(profile, is_last ? DELIVER_LAST : DELIVER_DRAFT);
}

static void close_outlet(uint64_t began_ns)
{
    pthread_mutex_lock(&app_output_lock);
    struct app_output *closed = atomic_exchange(&outlet, NULL);
    pthread_mutex_unlock(&app_output_lock);
    app_output_close(closed, began_ns + UPLOAD_PATIENCE_NS);
}

prof_status profiling_start(const struct settings *settings, struct app_output *opened)
{
    exit_hooks_prepare();
    interval_ns = settings->interval;
    min_duration_ns = settings->options.min_duration;
    last_delivery_ns = 0;
    is_complete = false;
    outlet = opened;
    struct request request = {
        .owner = OWNER_APP, .app_settings = settings, .app_write = write_for_session, .app_name = startup_program()};
    uint64_t given;
    prof_status status = control_start(&request, &given);
    if (status != PROF_OK) {
        close_outlet(0);
        return status;
    }
    token = given;
    period_due_ns = clock_ns(CLOCK_MONOTONIC) + interval_ns;
    exit_hooks_catch(settings->options.clock == PROF_CLOCK_WALL);
    return PROF_OK;
}

prof_status profiling_stop(void)
{
    if (!token)
        return PROF_OK;
    uint64_t began_ns = clock_ns(CLOCK_MONOTONIC);
    prof_status status = control_end(token);
    close_outlet(began_ns);
    token = 0;
    exit_hooks_release();
    return status;
}

bool profiling_is_started(void)
{
    return token != 0;
}

bool profiling_was_ended(void)
{
    return token && !control_is_running_with(token);
}

static void cut_and_deliver(enum delivery kind)
{
    prof_profile *profile;
    prof_status status = control_cut_period(token, &profile);
    if (status == PROF_OK)
        status = deliver(profile, kind);
    if (status != PROF_ERR_NOT_RUNNING)
        log_failure(status);
    prof_profile_free(profile);
}

uint64_t profiling_keep_interval(void)
{
    if (!token || !interval_ns)
        return BACKGROUND_UNTIL_WOKEN;
    uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);
    if (now_ns >= period_due_ns) {
        /* After a freeze the rhythm begins anew: catching up would be a burst of empty profiles. */
        bool is_on_time = now_ns - period_due_ns < interval_ns / 4;
        period_due_ns = (is_on_time ? period_due_ns : now_ns) + interval_ns;
        cut_and_deliver(DELIVER_PERIOD);
        now_ns = clock_ns(CLOCK_MONOTONIC);
        if (now_ns >= period_due_ns)
            period_due_ns = now_ns + interval_ns;
    }
    return period_due_ns - now_ns;
}

void profiling_give_up_signal(void)
{
    if (!token || sampler_give_up_signal(sampler_signal()) == PROF_OK)
        return;
    log_message(PROF_LOG_WARNING, "The profile ends here. %s", prof_last_error());
    log_failure(profiling_stop());
}

void profiling_save(void)
{
    if (!token)
        return;
    uint64_t began_ns = clock_ns(CLOCK_MONOTONIC);
    if (interval_ns)
        cut_and_deliver(DELIVER_PERIOD);
    else
        log_failure(control_flush());
    pthread_mutex_lock(&app_output_lock);
    app_output_settle(outlet, began_ns + UPLOAD_PATIENCE_NS);
    pthread_mutex_unlock(&app_output_lock);
}

void profiling_deliver_last(void)
{
    if (!token || last_delivery_ns)
        return;
    last_delivery_ns = clock_ns(CLOCK_MONOTONIC);
    cut_and_deliver(DELIVER_LAST);
}

void profiling_await_uploads(void)
{
    close_outlet(last_delivery_ns);
}

struct app_output *profiling_after_fork(void)
{
    app_output_lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    token = 0;
    exit_hooks_after_fork();
    struct app_output *inherited = atomic_exchange(&outlet, NULL);
    if (inherited)
        app_output_after_fork(inherited);
    return inherited;
}
