/* The tracer as a collector: a recording is a buffer, which a reset replaces. */
#include <stdlib.h>
#include <unistd.h>

#include "base/error.h"
#include "collectors/timeline.h"
#include "collectors/tracer/hook_state.h"
#include "collectors/tracer/hooks.h"
#include "collectors/tracer/linkage.h"
#include "collectors/tracer/report.h"
#include "collectors/tracer/tracer.h"
#include "process/background.h"
#include "process/counter_events.h"
#include "runtime/race_checker.h"
#include "unwind/unwind.h"

/* A baseline waits this many times what the last one took, so that brief passes stay cheap. */
#define BASELINE_SPACING 200

struct recording {
    const struct collector_settings *settings;
    struct trace_buffer *buffer; /* NULL if a reset found no memory */
    const void *only_thread;
    bool is_resumed;
    bool baseline_is_exact;
    bool has_seen_calls;
    uint64_t next_baseline; /* in ticks */
};

static bool is_wanted(const struct collector_settings *settings)
{
    return (settings->collect & PROF_COLLECT_TIME) &&
           (settings->mode == PROF_MODE_TRACE || settings->mode == PROF_MODE_COUNT);
}

static bool is_required(const struct collector_settings *settings, bool mode_was_named)
{
    (void)settings;
    return mode_was_named;
}

static void fall_back(struct collector_settings *settings)
{
    settings->mode = PROF_MODE_SAMPLE;
}

static prof_mode suggest_mode(const void *return_address)
{
    return tracer_finds_hooks_at(return_address) ? PROF_MODE_TRACE : PROF_MODE_AUTO;
}

/* A new generation takes every thread off the quick path, which reads the counter. */
static const struct counter_listener counter_listener = {hooks_forget_addresses};

static prof_status open_recording(const struct collector_settings *settings, void **opened)
{
    prof_status status = linkage_prepare(settings->mode == PROF_MODE_TRACE ? "trace" : "count");
    if (status == PROF_OK)
        status = hook_states_prepare();
    if (status != PROF_OK)
        return status;
    unwind_prepare();
    ticks_measure_rate();
    counter_events_listen(&counter_listener);
    struct recording *recording = calloc(1, sizeof *recording);
    struct trace_buffer *buffer = recording ? trace_buffer_create(settings) : NULL;
    if (!buffer) {
        free(recording);
        return fail_no_memory();
    }
    *recording = (struct recording){.settings = settings, .buffer = buffer};
    *opened = recording;
    return PROF_OK;
}

static void start_epoch(struct recording *recording)
{
    uint64_t began = ticks_fenced();
    recording->baseline_is_exact =
        trace_buffer_is_timed(recording->buffer) && !recording->only_thread && began >= recording->next_baseline;
    if (recording->baseline_is_exact) {
        /* A hook of the last epoch may still be looking itself up. A baseline is never freed, and that epoch is over.
         */
        RACING(trace_buffer_take_baseline(recording->buffer));
        recording->next_baseline = began + (ticks_fenced() - began) * BASELINE_SPACING;
    }
    hooks_start(recording->buffer, recording->only_thread);
}

/* The profiler's own threads never have a state. */
static void join_unless_background(void)
{
    if (own_state != &no_state || !background_owns(gettid()))
        hooks_join();
}

static void resume(void *opened, bool new_pass)
{
    struct recording *recording = opened;
    if (recording->settings->threads == PROF_THREADS_CURRENT && (new_pass || !recording->only_thread))
        recording->only_thread = thread_self();
    if (!recording->buffer)
        recording->buffer = trace_buffer_create(recording->settings);
    recording->is_resumed = true;
    if (recording->buffer) {
        start_epoch(recording);
        join_unless_background();
    }
}

static void add_for_good(struct trace_node *node, struct segment segment, void *unused)
{
    (void)unused;
    node_add_segment(node, segment);
}

static struct cut cut_now(const struct recording *recording)
{
    return (struct cut){.ticks = ticks_fenced(), .baseline_is_exact = recording->baseline_is_exact};
}

static void end_epoch(struct trace_buffer *buffer, struct cut cut)
{
    /* Waiting for hooks would cost more than an epoch. If one begins at this instant, its segment may count twice. */
    if (buffer && trace_buffer_is_timed(buffer))
        RACING(trace_buffer_each_open_segment(buffer, cut, add_for_good, NULL));
    if (buffer && buffer->source)
        RACING(trace_buffer_end_open_spans(buffer, cut.ticks));
}

static void pause_recording(void *opened)
{
    struct recording *recording = opened;
    hooks_part();
    hooks_stop();
    recording->is_resumed = false;
    end_epoch(recording->buffer, cut_now(recording));
}

static void send(struct recording *recording, struct trace_buffer *buffer, struct raw_sink *sink, bool is_running)
{
    struct cut cut = cut_now(recording);
    struct report report = report_trace_buffer(buffer, sink);
    if (is_running && trace_buffer_is_timed(buffer))
        RACING(trace_buffer_each_open_segment(buffer, cut, report_open_segment, &report));
    report_finish(&report);
    recording->has_seen_calls = recording->has_seen_calls || report.calls > 0;
}

/* A hook that is stuck keeps its buffer for good, but must not follow it into the session's memory. */
static void release(struct trace_buffer *buffer, bool is_unused)
{
    if (is_unused) {
        trace_buffer_destroy(buffer);
    } else if (buffer) {
        buffer->settings.focus_count = 0;
        if (buffer->source)
            buffer->settings.timeline->has_stuck_writer = true;
    }
}

/* Threads move to the new buffer at their next hook, and find their open frames on their stacks. */
static void send_and_reset(struct recording *recording, struct raw_sink *sink)
{
    struct trace_buffer *old = recording->buffer;
    bool baseline_was_exact = recording->baseline_is_exact;
    recording->buffer = trace_buffer_create(recording->settings);
    recording->next_baseline = 0;
    if (recording->is_resumed && recording->buffer)
        start_epoch(recording);
    else if (recording->is_resumed)
        hooks_stop();
    struct cut cut = {ticks_fenced(), recording->buffer, baseline_was_exact};
    if (recording->is_resumed && recording->buffer)
        cut.ticks = recording->buffer->epoch_began;
    bool is_unused = hook_states_drain();
    if (recording->is_resumed)
        end_epoch(old, cut);
    if (recording->is_resumed && recording->buffer)
        trace_buffer_carry_over(recording->buffer, old);
    send(recording, old, sink, false);
    release(old, is_unused);
}

static void snapshot(void *opened, struct raw_sink *sink, bool reset)
{
    struct recording *recording = opened;
    sink->mode = recording->settings->mode;
    if (recording->settings->mode == PROF_MODE_TRACE)
        sink->declare(sink, PROF_METRIC_TIME, recording->buffer != NULL);
    sink->declare(sink, PROF_METRIC_CALLS, recording->buffer != NULL);
    if (!recording->buffer) {
        sink->note_on(sink, NOTE_LOST, "The tracer ran out of memory, and has missed calls.");
        recording->buffer = trace_buffer_create(recording->settings);
        if (recording->buffer && recording->is_resumed)
            start_epoch(recording);
        return;
    }
    if (recording->is_resumed)
        hooks_part();
    ticks_measure_rate();
    if (reset)
        send_and_reset(recording, sink);
    else
        send(recording, recording->buffer, sink, recording->is_resumed);
    if (!recording->has_seen_calls)
        sink->note_on(sink, NOTE_EMPTY,
                      "No traced function was called: only code that was built with -finstrument-functions can be "
                      "traced. For other code, use mode=sample.");
    if (recording->is_resumed)
        join_unless_background();
}

static void close_recording(void *opened)
{
    struct recording *recording = opened;
    release(recording->buffer, hook_states_drain());
    free(recording);
}

static void abandon(void *opened)
{
    struct recording *recording = opened;
    hooks_stop();
    /* A signal handler may have forked in the middle of a hook. */
    release(recording->buffer, own_state == &no_state || !hook_state_is_busy(own_state));
}

const struct collector tracer_collector = {
    .name = "tracer",
    .times_every_call = true,
    .is_wanted = is_wanted,
    .is_required = is_required,
    .fall_back = fall_back,
    .suggest_mode = suggest_mode,
    .open = open_recording,
    .resume = resume,
    .pause = pause_recording,
    .snapshot = snapshot,
    .begin_own_work = hooks_part,
    .end_own_work = hooks_skip_own_work,
    .close = close_recording,
    .abandon = abandon,
};
