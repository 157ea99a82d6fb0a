#include "session/session.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/log.h"
#include "model/merge.h"
#include "model/sum.h"
#include "process/confinement.h"
#include "process/large_stack.h"
#include "runtime/clock.h"
#include "runtime/probe_targets.h"
#include "session/delivery.h"
#include "symbols/symbols.h"

#define PASSES_WRITTEN_AT_ONCE 10
#define WRITE_INTERVAL_NS NS_PER_S
#define TIME_PER_WRITING_TIME 200
#define MOST_THREADS_OF_ALL_PASSES 1024 /* as many as one recording tells apart */

static prof_status compose_refusal(struct session *session, const struct request *request)
{
    struct buffer text = {0};
    buffer_append_text(&text, "Profiler is already running for ");
    request_describe(request, &text);
    if (session->settings.options.output && !request->owner->file_stem)
        buffer_printf(&text, ", into \"%s\"", session->settings.options.output);
    buffer_append_text(&text, ". Only one session runs at a time");
    session->refusal = buffer_take(&text);
    return session->refusal ? PROF_OK : fail_no_memory();
}

static void set_up_recorder(struct recorder *recorder, const struct settings *settings, prof_mode mode)
{
    const prof_options *options = &settings->options;
    recorder->mode_was_named = options->mode != PROF_MODE_AUTO;
    recorder->settings = (struct collector_settings){
        .mode = mode,
        .clock = options->clock,
        .engine = options->engine,
        .threads = options->threads,
        .hz = options->hz,
        .collect = options->collect,
        .heap_interval = options->heap_interval,
        .max_memory = options->max_memory,
        .latency = options->latency == PROF_ON,
        .slow_ns = options->slow,
    };
    recorder->timeline_memory = options->timeline == PROF_ON ? options->timeline_memory : 0;
}

prof_status session_create(const struct request *request, const struct settings *configured, struct session **created)
{
    struct session *session = calloc(1, sizeof *session);
    if (!session)
        return fail_no_memory();
    const char *function = request->place ? request->place->function : request->owner->function;
    snprintf(session->pass_name, sizeof session->pass_name, "%s", function ? function : "test");
    prof_mode mode;
    prof_status status = request_resolve(request, configured, &session->settings, &mode);
    if (status != PROF_OK || (status = compose_refusal(session, request)) != PROF_OK) {
        session_free(session);
        return status;
    }
    set_up_recorder(&session->recorder, &session->settings, mode);
    session->recorder.settings.is_app_wide = request->owner->is_app_wide;
    session->recorder.settings.pass_name = session->pass_name;
    session->owner = request->owner;
    session->recorder.program = request->owner->program ? request->owner->program() : NULL;
    session->pid = getpid();
    session->place = place_key(request->place);
    session->stamp = (struct file_stamp){.pid = session->pid, .time = time(NULL)};
    session->repeats = request->place && !request->options.result;
    session->folds_each_pass = session->settings.options.min_duration != 0;
    session->may_be_too_short = (request->settings ? request->settings : &session->settings)->options.min_duration != 0;
    *created = session;
    return PROF_OK;
}

static void warn(const struct session *session, const char *text)
{
    if (place_has_news(session->place, text))
        log_message(PROF_LOG_WARNING, "%s", text);
}

/* An unknown name is no failure: its library may be loaded later. */
static prof_status find_focus(void *argument)
{
    struct session *session = argument;
    struct collector_settings *settings = &session->recorder.settings;
    prof_status status =
        symbols_find_function(session->settings.options.focus, &session->focus, &settings->focus_count);
    settings->focus = session->focus;
    if (status != PROF_ERR_INVALID)
        return status;
    set_error("The focus \"%s\" is in none of the code loaded so far, so the profile may be empty. %s",
              session->settings.options.focus, prof_last_error());
    warn(session, prof_last_error());
    return PROF_OK;
}

static prof_status find_probes(void *argument)
{
    struct session *session = argument;
    struct probe_search **search = &session->recorder.settings.probes;
    prof_status status = symbols_open_probe_search(session->settings.options.probe, search);
    for (size_t index = 0; status == PROF_OK && index < (*search)->name_count; index++)
        if ((*search)->names[index].complaint)
            warn(session, (*search)->names[index].complaint);
    return status;
}

prof_status session_prepare(struct session *session)
{
    const prof_options *options = &session->settings.options;
    struct file_request files = {options->output, options->dir, options->format, FILE_RESCUED};
    prof_status status = options->output ? file_target_open(&files, &session->target) : PROF_OK;
    session->repeats = session->repeats && !file_target_uses(&session->target, 'n');
    if (status == PROF_OK && options->probe)
        status = on_large_stack(find_probes, session);
    return status == PROF_OK && options->focus ? on_large_stack(find_focus, session) : status;
}

static prof_status open_recorder(void *argument)
{
    struct session *session = argument;
    /* A profile that may never be written is not worth loading libdw for, until the last chance. */
    confinement_watch(symbols_prepare);
    prof_status status = session->may_be_too_short ? PROF_OK : symbols_prepare();
    if (status != PROF_OK)
        return status;
    session->recorder.settings.earlier_ns = session->kept ? session->kept->heading.elapsed_ns : 0;
    return recorder_open(&session->recorder);
}

prof_status session_begin_pass(struct session *session)
{
    if (!session->recorder.is_open) {
        prof_status status = on_large_stack(open_recorder, session);
        if (status != PROF_OK)
            return status;
        for (size_t index = 0; index < COLLECTOR_COUNT; index++)
            if (session->recorder.slots[index].why_dropped)
                warn(session, session->recorder.slots[index].why_dropped);
    }
    /* On the caller's own stack, where the tracer finds its roots. */
    recorder_resume(&session->recorder, true);
    return PROF_OK;
}

static prof_status fold(void *argument)
{
    struct session *session = argument;
    if (!session->recorder.is_open)
        return PROF_OK;
    const bool has_earlier_passes = session->kept;
    if (!session->kept)
        session->kept = profile_create();
    prof_status status = session->kept ? recorder_snapshot(&session->recorder, session->kept, false) : PROF_ERR_NOMEM;
    recorder_close(&session->recorder);
    if (status == PROF_OK && has_earlier_passes)
        status = profile_pool_threads(&session->kept, MOST_THREADS_OF_ALL_PASSES);
    if (status != PROF_OK) {
        /* It has holes, and would fail every later write too. */
        prof_profile_free(session->kept);
        session->kept = NULL;
        session->has_unwritten = false;
    }
    return status;
}

prof_status session_fold(struct session *session)
{
    return on_large_stack(fold, session);
}

/* What goes to the large stack. */
struct job {
    struct session *session;
    bool writes;
    prof_profile **result;
};

/* A test's name is known only once it runs. */
static void name_pass(struct session *session)
{
    if (session->owner->file_stem && session->recorder.settings.timeline)
        snprintf(session->pass_name, sizeof session->pass_name, "%s", session->owner->file_stem());
}

static prof_status finish(void *argument)
{
    const struct job *job = argument;
    struct session *session = job->session;
    name_pass(session);
    prof_status status = fold(session);
    if (status != PROF_OK || !session->kept)
        return status;
    prof_profile *shown;
    status = delivery_prepare(session, session->kept, true, &shown);
    if (status == PROF_OK && job->writes)
        status = delivery_write(session, shown, true);
    if (job->result)
        *job->result = shown;
    if (shown == session->kept && job->result)
        session->kept = NULL;
    else if (shown != session->kept && !job->result)
        prof_profile_free(shown);
    return status;
}

prof_status session_write(struct session *session)
{
    uint64_t began_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    prof_status status = on_large_stack(finish, &(struct job){session, .writes = true});
    session->has_unwritten = false;
    /* A timeline makes each write longer than the last, until it is full. The first also reads the program's names. */
    bool grows = session->recorder.timeline_memory && session->ended_passes > 1;
    uint64_t fair_ns = grows ? (clock_ns(CLOCK_THREAD_CPUTIME_ID) - began_ns) * TIME_PER_WRITING_TIME : 0;
    session->write_due_ns = clock_ns(CLOCK_MONOTONIC) + (fair_ns > WRITE_INTERVAL_NS ? fair_ns : WRITE_INTERVAL_NS);
    return status;
}

/* Earlier passes that are still in the recorder can't be told from this one, and go with it. */
static void drop_pass(struct session *session)
{
    if (session->recorder.time.passes > 1 && session->kept)
        profile_note_on(session->kept, NOTE_LOST,
                        "prof_discard dropped up to a second's earlier passes with the one that it ended.");
    session->folds_each_pass = true;
    recorder_close(&session->recorder);
}

static bool has_run_long_enough(const struct session *session)
{
    const struct recorder *recorder = &session->recorder;
    uint64_t open_ns = recorder->is_resumed ? clock_ns(CLOCK_MONOTONIC) - recorder->resumed_at_ns : 0;
    return recorder->time.elapsed_ns + open_ns + session->suspended_ns >= session->settings.options.min_duration;
}

prof_status session_end_pass(struct session *session, enum pass_ending ending, prof_profile **result)
{
    recorder_end_pass(&session->recorder);
    bool is_kept = ending != END_DISCARDING && has_run_long_enough(session);
    if (result && ending != END_DISCARDING)
        return on_large_stack(finish, &(struct job){session, is_kept, result});
    if (!is_kept) {
        drop_pass(session);
        return PROF_OK;
    }
    session->has_unwritten = true;
    bool is_due =
        ++session->ended_passes <= PASSES_WRITTEN_AT_ONCE || session->recorder.resumed_at_ns >= session->write_due_ns;
    if (is_due || ending == END_WRITING)
        return session_write(session);
    return session->folds_each_pass ? session_fold(session) : PROF_OK;
}

/* With a result, it is a period; without, a flush. */
static prof_status take_snapshot(void *argument)
{
    const struct job *job = argument;
    struct session *session = job->session;
    name_pass(session);
    prof_profile *profile = profile_create(), *shown = NULL;
    prof_status status = !profile ? PROF_ERR_NOMEM : session->kept ? profile_merge(profile, session->kept) : PROF_OK;
    if (status == PROF_OK)
        status = recorder_snapshot(&session->recorder, profile, job->result != NULL);
    if (status == PROF_OK)
        status = delivery_prepare(session, profile, false, &shown);
    if (shown != profile)
        prof_profile_free(profile);
    if (job->result) {
        *job->result = shown;
        return status;
    }
    if (status == PROF_OK)
        status = delivery_write(session, shown, false);
    prof_profile_free(shown);
    return status;
}

static prof_status snapshot_and_go_on(struct job *job)
{
    recorder_begin_own_work(&job->session->recorder);
    prof_status status = on_large_stack(take_snapshot, job);
    recorder_end_own_work(&job->session->recorder);
    return status;
}

prof_status session_flush(struct session *session)
{
    if (!has_run_long_enough(session))
        return PROF_OK;
    return snapshot_and_go_on(&(struct job){.session = session});
}

prof_status session_cut_period(struct session *session, prof_profile **profile)
{
    return snapshot_and_go_on(&(struct job){session, .result = profile});
}

void session_free(struct session *session)
{
    if (!session)
        return;
    recorder_close(&session->recorder);
    prof_profile_free(session->kept);
    free(session->focus);
    symbols_close_probe_search(session->recorder.settings.probes);
    file_target_close(&session->target);
    settings_free(&session->settings);
    buffer_free(&session->key);
    free(session->working_folder);
    free(session->refusal);
    free(session);
}
