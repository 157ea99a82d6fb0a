#include "model/timeline_work.h"

#include <stdlib.h>

#include "base/buffer.h"
#include "model/copy.h"
#include "model/metric.h"

#define NO_CALL SIZE_MAX

/* ---- Work ---- */

static bool has_kind(const struct timeline *timeline, enum timeline_kind kind)
{
    for (size_t i = 0; i < timeline->event_count; i++)
        if (timeline->events[i].kind == kind)
            return true;
    return false;
}

struct open_call {
    size_t caller;    /* an index into the events, or NO_CALL */
    uint64_t resumed; /* when its current piece began */
};

struct splitter {
    const struct timeline_event *events;
    struct open_call *calls; /* by event */
    struct timeline_work *work;
};

static void end_piece(struct splitter *splitter, size_t call, uint64_t end)
{
    struct timeline_event piece = splitter->events[call];
    uint64_t start = splitter->calls[call].resumed;
    piece.detail = start == piece.start_ns;
    piece.start_ns = start;
    piece.value = end > start ? end - start : 0;
    splitter->work->events[splitter->work->count++] = piece;
}

/* Ends the calls that are over by `now`, and returns the innermost that is left. */
static size_t return_until(struct splitter *splitter, size_t call, uint64_t now)
{
    while (call != NO_CALL && event_end(&splitter->events[call]) <= now) {
        uint64_t end = event_end(&splitter->events[call]);
        end_piece(splitter, call, end);
        call = splitter->calls[call].caller;
        if (call != NO_CALL)
            splitter->calls[call].resumed = end > splitter->events[call].start_ns ? end : end + 1;
    }
    return call;
}

static int by_start(const void *one, const void *other)
{
    const struct timeline_event *a = one, *b = other;
    return (a->start_ns > b->start_ns) - (a->start_ns < b->start_ns);
}

static prof_status split_calls(const prof_profile *profile, struct timeline_work *work)
{
    const struct timeline *timeline = &profile->timeline;
    struct splitter splitter = {timeline->events, calloc(timeline->event_count + 1, sizeof *splitter.calls), work};
    size_t *innermost = malloc(profile->context_count * sizeof *innermost);
    uint32_t *threads = timeline_threads(profile);
    bool has_room = splitter.calls && innermost && threads;
    for (size_t i = 0; has_room && i < profile->context_count; i++)
        innermost[i] = NO_CALL;
    for (size_t i = 0; has_room && i < timeline->event_count; i++) {
        const struct timeline_event *event = &timeline->events[i];
        if (event->kind != TIMELINE_CALL)
            continue;
        size_t caller = return_until(&splitter, innermost[threads[event->context]], event->start_ns);
        if (caller != NO_CALL)
            end_piece(&splitter, caller, event->start_ns);
        splitter.calls[i] = (struct open_call){caller, event->start_ns};
        innermost[threads[event->context]] = i;
    }
    for (size_t i = 0; has_room && i < profile->context_count; i++)
        return_until(&splitter, innermost[i], UINT64_MAX);
    qsort(work->events, work->count, sizeof *work->events, by_start);
    free(splitter.calls);
    free(innermost);
    free(threads);
    return has_room ? PROF_OK : fail_no_memory();
}

prof_status timeline_work_find(const prof_profile *profile, struct timeline_work *work)
{
    const struct timeline *timeline = &profile->timeline;
    bool uses_calls = !has_kind(timeline, TIMELINE_SAMPLE) && profile->heading.mode == PROF_MODE_TRACE;
    *work = (struct timeline_work){.events =
                                       calloc((uses_calls ? 2 : 1) * timeline->event_count + 1, sizeof *work->events)};
    if (!work->events)
        return fail_no_memory();
    for (size_t i = 0; i < timeline->event_count; i++)
        if (timeline->events[i].kind == TIMELINE_SAMPLE || timeline->events[i].kind == TIMELINE_LOCK_WAIT)
            work->events[work->count++] = timeline->events[i];
    return uses_calls ? split_calls(profile, work) : PROF_OK;
}

static bool touches(const struct timeline_event *event, struct time_range range)
{
    return event->start_ns < range.to_ns && (event_end(event) > range.from_ns || event->start_ns >= range.from_ns);
}

uint64_t work_within(const struct timeline_event *event, struct time_range range)
{
    if (!touches(event, range))
        return 0;
    if (event->kind == TIMELINE_SAMPLE)
        return event->value;
    return (event_end(event) < range.to_ns ? event_end(event) : range.to_ns) -
           (event->start_ns > range.from_ns ? event->start_ns : range.from_ns);
}

/* ---- Selecting ---- */

struct selection {
    struct copy copy;
    struct time_range range;
    bool only_slow;
    uint32_t *threads;
    uint64_t *slow_until; /* by thread: the end of the slow blocks that have begun */
    size_t passed;        /* events that `slow_until` has taken in */
};

/* For events in the order of their start. */
static bool is_selected(struct selection *selection, const struct timeline_event *event)
{
    const struct timeline *timeline = &selection->copy.from->timeline;
    for (; selection->passed < timeline->event_count; selection->passed++) {
        const struct timeline_event *block = &timeline->events[selection->passed];
        if (block->start_ns > event->start_ns)
            break;
        uint64_t *until = &selection->slow_until[selection->threads[block->context]];
        *until = block->is_slow && event_end(block) > *until ? event_end(block) : *until;
    }
    return touches(event, selection->range) &&
           (!selection->only_slow || event->start_ns < selection->slow_until[selection->threads[event->context]]);
}

static void restart(struct selection *selection)
{
    selection->passed = 0;
    for (size_t i = 0; i < selection->copy.from->context_count; i++)
        selection->slow_until[i] = 0;
}

static void add_cost(struct selection *selection, const struct timeline_event *event, prof_metric id, uint64_t value)
{
    struct copy *copy = &selection->copy;
    size_t metric = profile_metric_index(copy->to, id);
    if (metric != NO_METRIC)
        profile_add(copy->to, copy->nodes[event->subject], copy_context(copy, event->context), metric, value);
}

static void add_work(struct selection *selection, const struct timeline_event *event)
{
    struct copy *copy = &selection->copy;
    uint64_t ns = work_within(event, selection->range);
    bool begins_inside = event->start_ns >= selection->range.from_ns;
    add_cost(selection, event, event->kind == TIMELINE_LOCK_WAIT ? PROF_METRIC_LOCK_WAIT : PROF_METRIC_TIME, ns);
    if (event->kind == TIMELINE_LOCK_WAIT) {
        add_cost(selection, event, PROF_METRIC_LOCK_COUNT, begins_inside);
        struct timeline_event hold = *event;
        hold.subject = (uint32_t)event->detail;
        add_cost(selection, &hold, PROF_METRIC_LOCK_BLAME, ns);
    } else if (event->kind == TIMELINE_CALL) {
        add_cost(selection, event, PROF_METRIC_CALLS, event->detail && begins_inside);
    } else {
        add_cost(selection, event, PROF_METRIC_SAMPLES, 1);
        profile_add_weight_squares(copy->to, copy->nodes[event->subject], copy_context(copy, event->context),
                                   (double)ns * (double)ns);
    }
}

bool timeline_has_metric(const prof_profile *profile, prof_metric id)
{
    return id == PROF_METRIC_TIME || id == PROF_METRIC_LOCK_WAIT || id == PROF_METRIC_LOCK_COUNT ||
           id == PROF_METRIC_LOCK_BLAME ||
           id == (profile->heading.mode == PROF_MODE_TRACE ? PROF_METRIC_CALLS : PROF_METRIC_SAMPLES);
}

static void declare_metrics(const struct copy *copy)
{
    const prof_profile *from = copy->from;
    for (size_t i = 0; i < from->metric_count; i++)
        if (timeline_has_metric(from, from->metrics[i].id))
            profile_metric(copy->to, from->metrics[i].id, false);
    profile_choose_default_metric(copy->to, from->metric_count ? from->metrics[from->default_metric].id : 0);
}

static void describe(const struct selection *selection)
{
    const prof_profile *from = selection->copy.from;
    prof_profile *to = selection->copy.to;
    struct time_range whole = timeline_extent(from), range = selection->range;
    range.from_ns = range.from_ns > whole.from_ns ? range.from_ns : whole.from_ns;
    range.to_ns = range.to_ns < whole.to_ns ? range.to_ns : whole.to_ns;
    to->heading.start_unix_ns = range.from_ns;
    to->heading.elapsed_ns = range.to_ns > range.from_ns ? range.to_ns - range.from_ns : 0;
    to->heading.cpu_ns = to->heading.passes = to->heading.overhead_ns = to->heading.heap_interval = 0;
    if (selection->only_slow)
        profile_note_on(to, NOTE_SELECTION, "This is only the work inside the slow blocks, on their own threads.");
    else
        profile_note_on(to, NOTE_SELECTION,
                        "This is only a range of the timeline. Its percentiles cover the whole run.");
    if (!selection->only_slow && timeline_missing_ns(from, range) > 0)
        profile_note_on(to, NOTE_LOST,
                        "The timeline does not reach back over all of this range, so work is missing. "
                        "Raise timeline_memory.");
    for (size_t i = 0; !selection->only_slow && i < from->timeline.event_count; i++)
        if (gap_is_thinned(&from->timeline.events[i]) && touches(&from->timeline.events[i], range))
            profile_note_on(to, NOTE_LOST,
                            "A merge thinned this part of the timeline. Times are rougher, samples seem fewer, and "
                            "short calls and lock waits are missing. Merge fewer files to see it whole.");
    if (from->heading.mode == PROF_MODE_TRACE)
        profile_note_on(to, NOTE_HOOK_COST,
                        "Times from the timeline are wall times, with the cost of the hooks in them.");
}

static prof_status select_from(struct selection *selection, const struct timeline_work *work, bool *kept)
{
    struct copy *copy = &selection->copy;
    const prof_profile *from = copy->from;
    for (size_t i = 0; i < from->timeline.event_count; i++)
        kept[i] = is_selected(selection, &from->timeline.events[i]);
    copy_heading(copy);
    describe(selection);
    copy_notes(copy);
    declare_metrics(copy);
    prof_status status = copy_timeline(copy, kept);
    restart(selection);
    for (size_t i = 0; status == PROF_OK && i < work->count; i++)
        if (is_selected(selection, &work->events[i]) && copy->nodes[work->events[i].subject])
            add_work(selection, &work->events[i]);
    for (size_t i = 0; i < from->durations_count; i++)
        copy_durations(copy, from->durations[i]);
    return status == PROF_OK ? profile_status(copy->to) : status;
}

prof_status timeline_select(const prof_profile *profile, struct time_range range, bool only_slow, prof_profile **result)
{
    struct selection selection = {.range = range,
                                  .only_slow = only_slow,
                                  .threads = timeline_threads(profile),
                                  .slow_until = calloc(profile->context_count, sizeof *selection.slow_until)};
    bool *kept = calloc(profile->timeline.event_count + 1, sizeof *kept);
    struct timeline_work work = {0};
    prof_status status = copy_open(&selection.copy, profile_create(), profile);
    if (status == PROF_OK)
        status =
            kept && selection.threads && selection.slow_until ? timeline_work_find(profile, &work) : fail_no_memory();
    if (status == PROF_OK)
        status = select_from(&selection, &work, kept);
    *result = status == PROF_OK ? selection.copy.to : NULL;
    if (status != PROF_OK)
        prof_profile_free(selection.copy.to);
    copy_close(&selection.copy);
    free(selection.threads);
    free(selection.slow_until);
    free(kept);
    free(work.events);
    return status;
}
