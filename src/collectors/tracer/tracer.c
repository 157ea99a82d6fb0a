/* The tracer as a collector: a recording is a ledger, which a reset replaces. */
#include <stdlib.h>
#include <unistd.h>

#include "base/error.h"
#include "process/background.h"
#include "collectors/tracer/hooks.h"
#include "collectors/tracer/linkage.h"
#include "collectors/tracer/report.h"
#include "collectors/tracer/slots.h"
#include "runtime/race_checker.h"
#include "unwind/unwind.h"

/* A census waits this many times what the last one took, so that brief passes stay cheap. */
#define CENSUS_SPACING 200

struct recording {
    const struct collector_settings *settings;
    struct ledger *ledger; /* NULL if a reset found no memory */
    const void *only_thread;
    bool is_resumed;
    bool census_is_exact;
    bool has_seen_calls;
    uint64_t next_census; /* in ticks */
};

static bool is_wanted(const struct collector_settings *settings)
{
    return (settings->collect & PROF_COLLECT_TIME) &&
           (settings->mode == PROF_MODE_TRACE || settings->mode == PROF_MODE_COUNT);
}

static void end_thread(void)
{
    profiler_enter();
    hooks_part();
    thread_refresh_own_name();
    profiler_leave();
}

static prof_status open_recording(const struct collector_settings *settings, void **opened)
{
    prof_status status = linkage_prepare(settings->mode == PROF_MODE_TRACE ? "trace" : "count");
    if (status == PROF_OK)
        status = slots_prepare(end_thread);
    if (status != PROF_OK)
        return status;
    unwind_prepare();
    ticks_measure_rate();
    struct recording *recording = calloc(1, sizeof *recording);
    struct ledger *ledger = recording ? ledger_create(settings) : NULL;
    if (!ledger) {
        free(recording);
        return fail_no_memory();
    }
    *recording = (struct recording){.settings = settings, .ledger = ledger};
    *opened = recording;
    return PROF_OK;
}

static void start_pass(struct recording *recording)
{
    uint64_t began = ticks_fenced();
    recording->census_is_exact =
        ledger_is_timed(recording->ledger) && !recording->only_thread && began >= recording->next_census;
    if (recording->census_is_exact) {
        /* A hook of the last pass may still be looking itself up. A census is never freed, and that pass is over. */
        RACING(ledger_take_census(recording->ledger));
        recording->next_census = began + (ticks_fenced() - began) * CENSUS_SPACING;
    }
    hooks_start(recording->ledger, recording->only_thread);
}

/* The profiler's own threads never have a slot. */
static void join_unless_background(void)
{
    if (own_slot != &no_slot || !background_owns(gettid()))
        hooks_join();
}

static void resume(void *opened, bool new_pass)
{
    struct recording *recording = opened;
    if (recording->settings->threads == PROF_THREADS_CURRENT && (new_pass || !recording->only_thread))
        recording->only_thread = thread_self();
    if (!recording->ledger)
        recording->ledger = ledger_create(recording->settings);
    recording->is_resumed = true;
    if (recording->ledger) {
        start_pass(recording);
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
    return (struct cut){.ticks = ticks_fenced(), .census_is_exact = recording->census_is_exact};
}

static void end_pass(struct ledger *ledger, struct cut cut)
{
    /* Waiting for hooks would cost more than a pass. If one begins at this instant, its segment may count twice. */
    if (ledger && ledger_is_timed(ledger))
        RACING(ledger_each_open_segment(ledger, cut, add_for_good, NULL));
}

static void pause_recording(void *opened)
{
    struct recording *recording = opened;
    hooks_part();
    hooks_stop();
    recording->is_resumed = false;
    end_pass(recording->ledger, cut_now(recording));
}

static void send(struct recording *recording, struct ledger *ledger, struct raw_sink *sink, bool is_running)
{
    struct cut cut = cut_now(recording);
    struct report report = report_ledger(ledger, sink);
    if (is_running && ledger_is_timed(ledger))
        RACING(ledger_each_open_segment(ledger, cut, report_open_segment, &report));
    report_finish(&report);
    recording->has_seen_calls = recording->has_seen_calls || report.calls > 0;
}

/* A hook that is stuck keeps its ledger for good, but must not follow it into the session's memory. */
static void release(struct ledger *ledger, bool is_unused)
{
    if (is_unused)
        ledger_destroy(ledger);
    else if (ledger)
        ledger->settings.focus_count = 0;
}

/* Threads move to the new ledger at their next hook, and find their open frames on their stacks. */
static void send_and_reset(struct recording *recording, struct raw_sink *sink)
{
    struct ledger *old = recording->ledger;
    bool census_was_exact = recording->census_is_exact;
    recording->ledger = ledger_create(recording->settings);
    recording->next_census = 0;
    if (recording->is_resumed && recording->ledger)
        start_pass(recording);
    else if (recording->is_resumed)
        hooks_stop();
    struct cut cut = {ticks_fenced(), recording->ledger, census_was_exact};
    if (recording->is_resumed && recording->ledger)
        cut.ticks = recording->ledger->pass_began;
    bool is_unused = slots_drain();
    if (recording->is_resumed)
        end_pass(old, cut);
    if (recording->is_resumed && recording->ledger)
        ledger_carry_over(recording->ledger, old);
    send(recording, old, sink, false);
    release(old, is_unused);
}

static void snapshot(void *opened, struct raw_sink *sink, bool reset)
{
    struct recording *recording = opened;
    if (recording->settings->mode == PROF_MODE_TRACE)
        sink->declare(sink, PROF_METRIC_TIME, recording->ledger != NULL);
    sink->declare(sink, PROF_METRIC_CALLS, recording->ledger != NULL);
    if (!recording->ledger) {
        sink->note(sink, "The tracer ran out of memory, and has missed calls.");
        recording->ledger = ledger_create(recording->settings);
        if (recording->ledger && recording->is_resumed)
            start_pass(recording);
        return;
    }
    if (recording->is_resumed)
        hooks_part();
    ticks_measure_rate();
    if (reset)
        send_and_reset(recording, sink);
    else
        send(recording, recording->ledger, sink, recording->is_resumed);
    if (!recording->has_seen_calls)
        sink->note(sink, "No traced function was called. Build the code that runs in the session with "
                         "-finstrument-functions, or use mode=sample.");
    if (recording->is_resumed)
        join_unless_background();
}

static void close_recording(void *opened)
{
    struct recording *recording = opened;
    release(recording->ledger, slots_drain());
    free(recording);
}

static void abandon(void *opened)
{
    struct recording *recording = opened;
    hooks_stop();
    /* A signal handler may have forked in the middle of a hook. */
    release(recording->ledger, own_slot == &no_slot || !slot_is_busy(own_slot));
    free(recording);
}

const struct collector tracer_collector = {
    .name = "tracer",
    .is_wanted = is_wanted,
    .open = open_recording,
    .resume = resume,
    .pause = pause_recording,
    .snapshot = snapshot,
    .close = close_recording,
    .abandon = abandon,
};
