/* Decides when the application is profiled: at the start, after an edit, and in a forked child. */
#include "app/app.h"

#include "app/config.h"
#include "app/config_watch.h"
#include "app/profiling.h"
#include "base/fork.h"
#include "base/log.h"
#include "process/background.h"
#include "process/large_stack.h"
#include "process/libc_threads.h"
#include "process/sandbox_events.h"
#include "runtime/race_checker.h"
#include "runtime/sandbox.h"
#include "session/api_call.h"
#include "session/control.h"

/* Under the writer's lock. While `is_active`, a forked child may rely on `source` and `config` at any moment. */
static struct app {
    atomic_bool is_active; /* it profiles or watches */
    struct config_source source;
    _Atomic(struct app_config *) config;  /* in force */
    _Atomic(struct app_config *) waiting; /* for a scope to end */
    atomic_bool is_enabled;
    bool is_watching;
    struct config_watch watch;
    uint64_t look_due_ns;
    bool was_called;        /* by this very process, so that `children` has no say */
    bool includes_children; /* known even if the start has failed, and kept while the file is missing */
    bool is_barred;         /* a forked child that may start no thread */
    bool is_ending;         /* the process is, so nothing more begins */
} app;

/* ---- Putting a config in force ---- */

static bool wants_profile(const struct app_config *config)
{
    return config->settings.enable == PROF_ON &&
           (config->settings.children == PROF_ON || app.was_called || !process_tree_is_child(&app.source.tree));
}

/* Ends the profile that runs, if any, once the config's output is known to be good. */
static prof_status start_profile(const struct app_config *config, bool spares_file)
{
    const struct process_tree *tree = &app.source.tree;
    bool adds_pid = spares_file || process_tree_is_child(tree) || process_tree_has_used_output(tree, &config->settings);
    struct settings borrowed = config->settings;
    if (process_tree_is_child(tree) && app_config_writes_to_descriptor(config))
        borrowed.options.output = borrowed.options.format = NULL;
    struct app_output *output;
    prof_status status = control_check(&config->settings);
    if (status != PROF_OK || (status = app_output_open(&borrowed, adds_pid, &output)) != PROF_OK)
        return status;
    log_failure(profiling_stop());
    return profiling_start(&config->settings, output);
}

static prof_status switch_profile(const struct app_config *config)
{
    bool was_started = profiling_is_started();
    if (!wants_profile(config)) {
        log_failure(profiling_stop());
        return PROF_OK;
    }
    if (was_started && app_configs_profile_alike(app.config, config))
        return PROF_OK;
    return start_profile(config, was_started && app_configs_share_file(app.config, config));
}

static void log_if_missing(const struct app_config *config)
{
    if (config->is_file_missing && !(app.config && app.config->is_file_missing && app.is_active))
        log_message(PROF_LOG_WARNING, "The config file \"%s\" does not exist, so %s", app.source.path,
                    config->settings.enable == PROF_ON ? "only the environment counts" : "profiling is disabled");
}

/* Returns the one that was waiting before. */
static struct app_config *set_waiting(struct app_config *config)
{
    profiling_want_flag(config != NULL);
    return atomic_exchange(&app.waiting, config);
}

/* Takes the config. On failure the one before it stays in force. */
static prof_status adopt(struct app_config *config)
{
    prof_status status = switch_profile(config);
    if (status == PROF_ERR_RUNNING && app.is_watching) {
        app_config_free(set_waiting(config));
    } else if (status != PROF_OK) {
        app_config_free(config);
    } else {
        log_if_missing(config);
        log_failure(control_set_defaults(&config->file));
        app.is_enabled = wants_profile(config);
        if (!config->is_file_missing)
            app.includes_children = config->settings.children == PROF_ON;
        /* Editors take a file away for a moment as they save it. */
        app.is_watching =
            app.source.path && (config->settings.watch == PROF_ON || (config->is_file_missing && app.is_watching));
        app_config_free(atomic_exchange(&app.config, config));
    }
    return status;
}

/* ---- The writer's work ---- */

static void report_bad_edit(void)
{
    log_message(PROF_LOG_ERROR, "%s. The settings stay as they were", prof_last_error());
}

static void adopt_edit(struct app_config *config)
{
    bool was_started = profiling_is_started();
    prof_status status = adopt(config);
    if (status == PROF_OK || status == PROF_ERR_RUNNING)
        return;
    report_bad_edit();
    if (was_started && !profiling_is_started())
        log_failure(start_profile(app.config, app_configs_share_file(app.config, app.config)));
}

static uint64_t follow_edits(void)
{
    if (app.waiting && !control_is_running())
        adopt_edit(set_waiting(NULL));
    uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);
    if (now_ns < app.look_due_ns)
        return app.look_due_ns - now_ns;
    app.look_due_ns = now_ns + WATCH_PERIOD_NS;
    if (!config_watch_sees_edit(&app.watch, app.source.path))
        return WATCH_PERIOD_NS;
    struct app_config *config;
    if (app_config_read(&app.source, &config) == PROF_OK) {
        app_config_free(set_waiting(NULL));
        adopt_edit(config);
    } else {
        report_bad_edit();
    }
    return WATCH_PERIOD_NS;
}

static void deactivate(void)
{
    app.is_active = app.is_watching = false;
    writer_stop(&app_writer);
    background_end_deferral();
    app_config_free(set_waiting(NULL));
    config_watch_free(&app.watch);
}

static uint64_t take_step(unsigned requests)
{
    app.is_ending |= requests & WRITER_FINISH;
    if (!profiling_serve(requests))
        app.is_watching = false;
    if (app.is_ending)
        return BACKGROUND_UNTIL_WOKEN;
    uint64_t next_look_ns = app.is_watching ? follow_edits() : BACKGROUND_UNTIL_WOKEN;
    uint64_t next_period_ns = profiling_keep_interval();
    if (!app.is_watching && !profiling_is_started())
        deactivate();
    return next_look_ns < next_period_ns ? next_look_ns : next_period_ns;
}

static void activate_if_needed(void)
{
    if (!app.is_watching && !profiling_is_started()) {
        deactivate();
        return;
    }
    app.is_active = true;
    app.look_due_ns = clock_ns(CLOCK_MONOTONIC) + WATCH_PERIOD_NS;
    if (writer_start(&app_writer, "prof-writer", take_step) != PROF_OK)
        log_message(PROF_LOG_WARNING,
                    "%s. So the profile is written only at its stop or at exit, and edits are ignored",
                    prof_last_error());
}

/* ---- Children ---- */

static prof_status start_in_child(const struct app_config *config, struct app_output *inherited)
{
    if (!app_config_writes_to_descriptor(config))
        return profiling_start(&config->settings, inherited);
    app_output_close(inherited, 0);
    return start_profile(config, false);
}

static prof_status continue_in_child(void *inherited)
{
    struct app_output *output = inherited;
    const struct app_config *config = app.config;
    /* ThreadSanitizer kills a child that starts a thread if the parent had several, and ours counts. */
    app.is_barred = race_checker_is_present();
    if (app.is_barred && app.includes_children)
        log_message(PROF_LOG_WARNING, "This forked child is not profiled, since ThreadSanitizer allows it no thread. "
                                      "Set children=false to silence this");
    app.is_watching &= app.includes_children && !app.is_barred;
    app.is_enabled = config && wants_profile(config) && !app.is_barred;
    if (output && config && app.is_enabled)
        log_failure(start_in_child(config, output));
    else
        app_output_close(output, 0);
    if (output && !profiling_is_started())
        profiling_release_signals();
    activate_if_needed();
    return PROF_OK;
}

/* Only a leak checker reads this. */
__attribute__((used)) static struct {
    struct app app;
    struct app_output *output;
} of_parent;

/* With no call of malloc or free. */
static void stand_down_in_child(struct app_output *output)
{
    of_parent.app = app;
    of_parent.output = output;
    app = (struct app){0};
    profiling_release_signals();
}

/* It stays false if another thread adds our handlers during the fork. */
static __thread bool forks_alone;

/* Under a sanitizer, our own threads are parked by now. */
static void before_fork(void)
{
    forks_alone = allocator_is_sanitized() && !libc_threads_are_several();
}

static bool may_allocator_be_locked(void)
{
    return allocator_is_sanitized() && !forks_alone;
}

static void after_fork_in_parent(void)
{
    if (may_allocator_be_locked() && app.is_enabled && app.includes_children)
        profiling_note_unprofiled_child();
}

ENTRY_POINT static void after_fork_in_child(void)
{
    struct api_call entry = api_enter();
    /* What another thread was changing can't even be freed. A watch that has seen nothing reads the file again. */
    if (writer_after_fork(&app_writer) || app.waiting) {
        app.watch = (struct config_watch){0};
        set_waiting(NULL);
        if (!app.is_active)
            app.source = (struct config_source){0};
    }
    struct app_output *output = profiling_after_fork();
    app.was_called = app.is_ending = false;
    /* A fork from within the profiler is its logger's, and is no place to start anything. */
    const bool is_programs = this_thread.profiler_depth == 1;
    if (is_programs && may_allocator_be_locked())
        stand_down_in_child(output);
    else if (output)
        app_output_after_fork(output);
    if (is_programs && app.is_active) {
        writer_lock(&app_writer);
        log_failure(on_large_stack(continue_in_child, output));
        writer_unlock(&app_writer);
    }
    api_leave(entry, PROF_OK);
}

/* ---- Sandboxes ---- */

ENTRY_POINT static void stand_down(void)
{
    struct api_call entry = api_enter();
    api_leave(entry, app_stop());
}

/* ---- The public functions ---- */

static prof_status start_afresh(void *config_path)
{
    deactivate();
    config_source_close(&app.source);
    app.is_enabled = false;
    struct app_config *config;
    prof_status status = config_source_open(config_path, &app.source);
    if (status != PROF_OK)
        return status;
    if (app.source.path)
        config_watch_sees_edit(&app.watch, app.source.path);
    if ((status = app_config_read(&app.source, &config)) != PROF_OK)
        return status;
    if (config->settings.enable == PROF_ON || config->settings.watch == PROF_ON)
        RACING(log_failure(process_tree_announce(&app.source.tree))); /* as setenv does, but it frees nothing */
    /* Also if the start fails, so that an edit can put it right. */
    app.is_watching = app.source.path && config->settings.watch == PROF_ON;
    app.includes_children = config->settings.children == PROF_ON;
    bool is_left_out = !app.includes_children && !app.was_called && process_tree_is_child(&app.source.tree);
    status = adopt(config);
    app.is_watching &= !is_left_out;
    activate_if_needed();
    return status;
}

static prof_status start(const char *config_path, enum app_starter starter)
{
    if (profiling_was_ended())
        profiling_stop();
    if (app.is_barred || (app.is_active && !app.was_called))
        return PROF_OK;
    if (profiling_is_started() && process_tree_is_child(&app.source.tree))
        return PROF_OK;
    if (profiling_is_started())
        return fail(PROF_ERR_RUNNING, "Profiler is already running for the app-wide session. Call prof_app_stop first");
    app.was_called = starter == STARTED_BY_PROGRAM;
    return on_large_stack(start_afresh, (void *)config_path);
}

static prof_status refuse_reentry(void)
{
    return fail(PROF_ERR_RUNNING, "Profiler is already running on this thread: app-wide profiling can't be started or "
                                  "stopped from its logger, or from a function that it calls");
}

prof_status app_start(const char *config_path, enum app_starter starter)
{
    static const struct fork_handlers handlers = {
        .before = before_fork, .in_parent = after_fork_in_parent, .last_in_child = after_fork_in_child};
    static const struct sandbox_listener listener = {profiling_is_uploading, stand_down, process_tree_mark_sandboxed,
                                                     profiling_save, profiling_check_output};
    if (process_tree_inherit_sandbox())
        return PROF_OK;
    if (this_thread.profiler_depth > 1)
        return refuse_reentry();
    prof_status status = control_prepare_process();
    if (status != PROF_OK)
        return status;
    if (!fork_listen(&handlers))
        return fail_no_memory();
    sandbox_events_listen(&listener);
    writer_lock(&app_writer);
    status = start(config_path, starter);
    writer_unlock(&app_writer);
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
    if (is_sandboxed())
        return PROF_OK;
    if (this_thread.profiler_depth > 1)
        return refuse_reentry();
    writer_lock(&app_writer);
    prof_status status = app.is_active ? on_large_stack(stop, NULL) : PROF_OK;
    writer_unlock(&app_writer);
    return status;
}

bool app_is_enabled(void)
{
    return app.is_enabled;
}

bool app_is_active(void)
{
    return app.is_active;
}
