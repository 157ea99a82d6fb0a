/* Decides when the application is profiled: at the start, after an edit, and in a forked child. */
#include "app/app.h"

#include "app/config_watch.h"
#include "app/exit_hooks.h"
#include "app/other_copy.h"
#include "app/plan.h"
#include "app/profiling.h"
#include "app/sweeps.h"
#include "app/writer.h"
#include "base/fork.h"
#include "base/log.h"
#include "process/background.h"
#include "runtime/race_checker.h"
#include "session/api_call.h"
#include "session/control.h"
#include "session/roomy_stack.h"

/* Under the writer's lock. While `is_active`, a forked child may rely on `source` and `plan` at any moment. */
static struct {
    atomic_bool is_active; /* it profiles or watches */
    struct source source;
    _Atomic(struct plan *) plan;    /* in force */
    _Atomic(struct plan *) waiting; /* for a scope to end */
    atomic_bool is_enabled;
    bool is_watching;
    struct config_watch watch;
    uint64_t look_due_ns;
    bool was_called;        /* by this very process, so that `children` has no say */
    bool includes_children; /* known even if the start has failed, and kept while the file is missing */
    bool is_barred;         /* a forked child that may start no thread */
    bool is_ending;         /* the process is, so nothing more begins */
} app;

/* ---- Putting a plan in force ---- */

static bool wants_profile(const struct plan *plan)
{
    return plan->settings.enable == PROF_ON &&
           (plan->settings.children == PROF_ON || app.was_called || !family_is_child(&app.source.family));
}

/* Ends the profile that runs, if any, once the plan's output is known to be good. */
static prof_status start_profile(const struct plan *plan, bool spares_file)
{
    const struct family *family = &app.source.family;
    bool adds_pid = spares_file || family_is_child(family) || family_has_used_output(family, &plan->settings);
    struct settings borrowed = plan->settings;
    if (family_is_child(family) && plan_writes_to_descriptor(plan))
        borrowed.options.output = borrowed.options.format = NULL;
    struct app_output *outlet;
    prof_status status = control_check_app(&plan->settings);
    if (status != PROF_OK || (status = app_output_open(&borrowed, adds_pid, &outlet)) != PROF_OK)
        return status;
    log_failure(profiling_stop());
    return profiling_start(&plan->settings, outlet);
}

static prof_status switch_profile(const struct plan *plan)
{
    bool was_started = profiling_is_started();
    if (!wants_profile(plan)) {
        log_failure(profiling_stop());
        return PROF_OK;
    }
    if (was_started && plans_profile_alike(app.plan, plan))
        return PROF_OK;
    return start_profile(plan, was_started && plans_share_file(app.plan, plan));
}

static void log_if_missing(const struct plan *plan)
{
    if (plan->is_file_missing && !(app.plan && app.plan->is_file_missing && app.is_active))
        log_message(PROF_LOG_WARNING, "The config file \"%s\" does not exist, so %s", app.source.path,
                    plan->settings.enable == PROF_ON ? "only the environment counts" : "profiling is disabled");
}

/* Takes the plan. On failure the one before it stays in force. */
static prof_status adopt(struct plan *plan)
{
    prof_status status = switch_profile(plan);
    if (status == PROF_ERR_RUNNING && app.is_watching) {
        plan_free(atomic_exchange(&app.waiting, plan));
    } else if (status != PROF_OK) {
        plan_free(plan);
    } else {
        log_if_missing(plan);
        log_failure(control_set_defaults(&plan->file));
        app.is_enabled = wants_profile(plan);
        if (!plan->is_file_missing)
            app.includes_children = plan->settings.children == PROF_ON;
        /* Editors take a file away for a moment as they save it. */
        app.is_watching =
            app.source.path && (plan->settings.watch == PROF_ON || (plan->is_file_missing && app.is_watching));
        plan_free(atomic_exchange(&app.plan, plan));
    }
    return status;
}

/* ---- The writer's work ---- */

static void report_bad_edit(void)
{
    log_message(PROF_LOG_ERROR, "%s. The settings stay as they were", prof_last_error());
}

static void adopt_edit(struct plan *plan)
{
    bool was_started = profiling_is_started();
    prof_status status = adopt(plan);
    if (status == PROF_OK || status == PROF_ERR_RUNNING)
        return;
    report_bad_edit();
    if (was_started && !profiling_is_started())
        log_failure(start_profile(app.plan, plans_share_file(app.plan, app.plan)));
}

static uint64_t follow_edits(void)
{
    if (app.waiting && !control_is_running())
        adopt_edit(atomic_exchange(&app.waiting, NULL));
    uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);
    if (now_ns < app.look_due_ns)
        return app.look_due_ns - now_ns;
    app.look_due_ns = now_ns + WATCH_PERIOD_NS;
    if (!config_watch_sees_edit(&app.watch, app.source.path))
        return WATCH_PERIOD_NS;
    struct plan *plan;
    if (plan_read(&app.source, &plan) == PROF_OK) {
        plan_free(atomic_exchange(&app.waiting, NULL));
        adopt_edit(plan);
    } else {
        report_bad_edit();
    }
    return WATCH_PERIOD_NS;
}

static void deactivate(void)
{
    app.is_active = app.is_watching = false;
    control_on_release(NULL);
    writer_stop();
    plan_free(atomic_exchange(&app.waiting, NULL));
    config_watch_free(&app.watch);
}

static uint64_t take_step(unsigned errands)
{
    app.is_ending |= errands & ERRAND_LAST_PROFILE;
    if (errands & ERRAND_LAST_PROFILE)
        profiling_deliver_last();
    if (errands & ERRAND_LAST_UPLOADS)
        profiling_await_uploads();
    if (app.is_ending)
        return BACKGROUND_UNTIL_WOKEN;
    if (profiling_was_ended())
        profiling_stop();
    if (errands & ERRAND_GIVE_UP_SIGNAL)
        profiling_give_up_signal();
    if (errands & ERRAND_SAVE)
        profiling_save();
    uint64_t next_look_ns = app.is_watching ? follow_edits() : BACKGROUND_UNTIL_WOKEN;
    uint64_t next_period_ns = profiling_keep_interval();
    if (!app.is_watching && !profiling_is_started())
        deactivate();
    return next_look_ns < next_period_ns ? next_look_ns : next_period_ns;
}

/* The scope's thread waits for the writer, or one that runs again and again would never leave the flag free. */
static void on_flag_released(void)
{
    if (app.waiting || profiling_is_started())
        writer_run_errands(0);
}

static void activate_if_needed(void)
{
    if (!app.is_watching && !profiling_is_started()) {
        deactivate();
        return;
    }
    app.is_active = true;
    app.look_due_ns = clock_ns(CLOCK_MONOTONIC) + WATCH_PERIOD_NS;
    control_on_release(on_flag_released);
    sweeps_watch();
    if (writer_start(take_step) != PROF_OK)
        log_message(PROF_LOG_WARNING,
                    "%s. So the profile is written only at its stop or at exit, and edits are ignored",
                    prof_last_error());
}

/* ---- Children ---- */

static prof_status start_in_child(const struct plan *plan, struct app_output *inherited)
{
    if (!plan_writes_to_descriptor(plan))
        return profiling_start(&plan->settings, inherited);
    app_output_close(inherited, 0);
    return start_profile(plan, false);
}

static prof_status continue_in_child(void *inherited)
{
    struct app_output *outlet = inherited;
    const struct plan *plan = app.plan;
    /* ThreadSanitizer kills a child that starts a thread if the parent had several, and ours counts. */
    app.is_barred = race_checker_is_present();
    if (app.is_barred && app.includes_children)
        log_message(PROF_LOG_WARNING, "This forked child is not profiled, since ThreadSanitizer allows it no thread. "
                                      "Set children=false to silence this");
    app.is_watching &= app.includes_children && !app.is_barred;
    app.is_enabled = plan && wants_profile(plan) && !app.is_barred;
    if (outlet && plan && app.is_enabled)
        log_failure(start_in_child(plan, outlet));
    else
        app_output_close(outlet, 0);
    if (outlet && !profiling_is_started())
        exit_hooks_release();
    activate_if_needed();
    return PROF_OK;
}

ENTRY_POINT static void after_fork_in_child(void)
{
    struct api_call entry = api_enter();
    /* What another thread was changing can't even be freed. A watch that has seen nothing reads the file again. */
    if (writer_after_fork() || app.waiting) {
        app.watch = (struct config_watch){0};
        app.waiting = NULL;
        if (!app.is_active)
            app.source = (struct source){0};
    }
    struct app_output *outlet = profiling_after_fork();
    app.was_called = app.is_ending = false;
    /* A fork from within the profiler is its logger's, and is no place to start anything. */
    if (app.is_active && this_thread.profiler_depth == 1) {
        writer_lock();
        log_failure(on_roomy_stack(continue_in_child, outlet));
        writer_unlock();
    }
    api_leave(entry, PROF_OK);
}

/* ---- The public functions ---- */

static prof_status start_afresh(void *config_path)
{
    deactivate();
    source_close(&app.source);
    app.is_enabled = false;
    struct plan *plan;
    prof_status status = source_open(config_path, &app.source);
    if (status != PROF_OK)
        return status;
    if (app.source.path)
        config_watch_sees_edit(&app.watch, app.source.path);
    if ((status = plan_read(&app.source, &plan)) != PROF_OK)
        return status;
    if (plan->settings.enable == PROF_ON || plan->settings.watch == PROF_ON)
        RACING(log_failure(family_announce(&app.source.family))); /* as setenv does, but it frees nothing */
    /* Also if the start fails, so that an edit can put it right. */
    app.is_watching = app.source.path && plan->settings.watch == PROF_ON;
    app.includes_children = plan->settings.children == PROF_ON;
    bool is_left_out = !app.includes_children && !app.was_called && family_is_child(&app.source.family);
    status = adopt(plan);
    app.is_watching &= !is_left_out;
    activate_if_needed();
    return status;
}

static prof_status start(const char *config_path)
{
    bool is_preloading = preload_is_starting();
    if (profiling_was_ended())
        profiling_stop();
    if (app.is_barred || (app.is_active && !app.was_called))
        return PROF_OK;
    if (profiling_is_started() && family_is_child(&app.source.family))
        return PROF_OK;
    if (profiling_is_started())
        return fail(PROF_ERR_RUNNING, "Profiler is already running for the app-wide session. Call prof_app_stop first");
    app.was_called = !is_preloading;
    prof_status status = on_roomy_stack(start_afresh, (void *)config_path);
    if (is_preloading)
        preload_has_started(app.is_active);
    return status;
}

static prof_status refuse_reentry(void)
{
    return fail(PROF_ERR_RUNNING, "Profiler is already running on this thread: app-wide profiling can't be started or "
                                  "stopped from its logger, or from a function that it calls");
}

prof_status app_start(const char *config_path)
{
    static const struct fork_handlers handlers = {.last_in_child = after_fork_in_child};
    if (this_thread.profiler_depth > 1)
        return refuse_reentry();
    prof_status status = control_prepare_process();
    if (status != PROF_OK)
        return status;
    if (!fork_listen(&handlers))
        return fail_no_memory();
    writer_lock();
    status = start(config_path);
    writer_unlock();
    return status;
}

static prof_status stop(void *unused)
{
    (void)unused;
    prof_status status = profiling_stop();
    deactivate();
    return status;
}

prof_status app_stop(void)
{
    if (this_thread.profiler_depth > 1)
        return refuse_reentry();
    writer_lock();
    prof_status status = app.is_active ? on_roomy_stack(stop, NULL) : PROF_OK;
    writer_unlock();
    return status;
}

bool app_is_enabled(void)
{
    return app.is_enabled;
}
