#include "model/timeline.h"

#include <stdlib.h>

#include "base/buffer.h"
#include "model/table.h"

#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

static int by_start(const void *one, const void *other)
{
    const struct timeline_event *a = one, *b = other;
    if (a->start_ns != b->start_ns)
        return ORDER(a->start_ns, b->start_ns);
    if (event_end(a) != event_end(b))
        return ORDER(event_end(b), event_end(a));
    /* A caller's node comes before its callee's. */
    return a->kind != b->kind ? ORDER((unsigned)a->kind, (unsigned)b->kind) : ORDER(a->subject, b->subject);
}

void timeline_sort(prof_profile *profile)
{
    struct timeline *timeline = &profile->timeline;
    for (size_t i = 1; i < timeline->event_count; i++) {
        if (by_start(&timeline->events[i - 1], &timeline->events[i]) > 0) {
            qsort(timeline->events, timeline->event_count, sizeof *timeline->events, by_start);
            return;
        }
    }
}

size_t timeline_find(const struct timeline_event *events, size_t count, uint64_t ns)
{
    size_t low = 0;
    while (low < count) {
        size_t middle = low + (count - low) / 2;
        if (events[middle].start_ns < ns)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}

struct time_range timeline_extent(const prof_profile *profile)
{
    const struct timeline *timeline = &profile->timeline;
    struct time_range range = {profile->heading.start_unix_ns, profile->heading.start_unix_ns};
    if (timeline->event_count == 0)
        range.to_ns += profile->heading.elapsed_ns;
    else if (range.from_ns == 0 || range.from_ns > timeline->events[0].start_ns)
        range.from_ns = timeline->events[0].start_ns;
    for (size_t i = 0; i < timeline->event_count; i++)
        if (event_end(&timeline->events[i]) > range.to_ns)
            range.to_ns = event_end(&timeline->events[i]);
    return range;
}

uint64_t timeline_missing_ns(const prof_profile *profile, struct time_range range)
{
    uint64_t missing = 0;
    for (size_t i = 0; i < profile->timeline.event_count; i++) {
        const struct timeline_event *gap = &profile->timeline.events[i];
        uint64_t end = event_end(gap) < range.to_ns ? event_end(gap) : range.to_ns;
        if (gap->kind != TIMELINE_GAP || gap_is_thinned(gap) || end <= range.from_ns || gap->start_ns >= end)
            continue;
        missing += end - (gap->start_ns > range.from_ns ? gap->start_ns : range.from_ns);
        range.from_ns = end;
    }
    return missing;
}

uint32_t *timeline_threads(const prof_profile *profile)
{
    struct thread_key {
        uint32_t process, id;
        const char *pool_name;
    };
    struct table keys = {.item_size = sizeof(struct thread_key)};
    uint32_t *threads = calloc(2 * profile->context_count, sizeof *threads), index = 0;
    for (uint32_t i = 0; threads && i < profile->context_count; i++) {
        const struct context *context = &profile->contexts[i];
        uint32_t *firsts = threads + profile->context_count;
        size_t known = keys.count;
        struct thread_key key = {context->process, context->thread_id,
                                 context->thread_id ? NULL : context->thread_name};
        if (table_intern(&keys, &key, &index)) {
            threads[i] = firsts[index] = index == known ? i : firsts[index];
        } else {
            free(threads);
            threads = NULL;
        }
    }
    table_free(&keys);
    return threads;
}

void event_append_name(struct buffer *out, const prof_profile *profile, const struct timeline_event *event)
{
    if (event_has_stack(event)) {
        buffer_append_text(out, profile->functions[node_function(profile, event->subject)].name);
        return;
    }
    struct label name = profile->timeline.names[event->subject];
    buffer_printf(out, "%s%s%s", name.key, event->kind == TIMELINE_LABEL ? "=" : "", name.value);
}

const struct durations *timeline_durations_of(const prof_profile *profile, const struct timeline_event *block)
{
    for (size_t i = 0; i < profile->durations_count; i++) {
        const struct durations *each = &profile->durations[i];
        if (block->kind == TIMELINE_CALL) {
            if (each->function == node_function(profile, block->subject))
                return each;
            continue;
        }
        struct label name = profile->timeline.names[block->subject];
        if (!each->function && each->label.key == name.key && each->label.value == name.value &&
            (each->kind ? each->kind : TIMELINE_LABEL) == block->kind)
            return each;
    }
    return NULL;
}

void timeline_judge_first_pass(prof_profile *profile)
{
    struct timeline *timeline = &profile->timeline;
    struct timeline_event *first = NULL;
    bool has_other_blocks = false;
    for (size_t i = 0; timeline->slow_ns && i < timeline->event_count; i++) {
        struct timeline_event *event = &timeline->events[i];
        if (event->kind == TIMELINE_PASS && event->detail == 1)
            first = event;
        has_other_blocks |=
            event->kind > TIMELINE_PASS && (event->kind != TIMELINE_CALL || profile->heading.mode != PROF_MODE_TRACE);
    }
    bool is_slow = profile->heading.passes > 1 || !has_other_blocks;
    if (first && first->is_slow != is_slow) {
        first->is_slow = is_slow;
        timeline->slow_count = is_slow ? timeline->slow_count + 1 : timeline->slow_count - 1;
    }
}

/* ---- Trimming ---- */

static int longest_first(const void *one, const void *other)
{
    const struct timeline_event *a = *(struct timeline_event *const *)one, *b = *(struct timeline_event *const *)other;
    return a->value != b->value ? ORDER(b->value, a->value) : ORDER(a, b);
}

/* Marks the events that start during the block, if no more than `room` of them are new. Returns how many were. */
static size_t mark_contents(const struct timeline *timeline, const struct timeline_event *block, size_t room,
                            bool *marks)
{
    const size_t first = (size_t)(block - timeline->events);
    size_t end = first, count = 0;
    for (; end < timeline->event_count && timeline->events[end].start_ns <= event_end(block); end++)
        if (!marks[end] && ++count > room)
            return 0;
    for (size_t i = first; i < end; i++)
        marks[i] = true;
    return count;
}

static prof_status keep_slowest(struct timeline *timeline, size_t most, size_t room, bool *marks)
{
    size_t count = 0;
    for (size_t i = 0; i < timeline->event_count; i++)
        count += timeline->events[i].is_slow;
    struct timeline_event **slow = calloc(count + 1, sizeof(struct timeline_event *));
    if (!slow)
        return fail_no_memory();
    for (size_t i = 0, at = 0; i < timeline->event_count; i++)
        if (timeline->events[i].is_slow)
            slow[at++] = &timeline->events[i];
    qsort(slow, count, sizeof(struct timeline_event *), longest_first);
    for (size_t i = most; i < count; i++) {
        slow[i]->is_slow = false;
        slow[i]->detail = 0;
    }
    if (count > 0 && most > 0)
        mark_contents(timeline, slow[0], SIZE_MAX, marks);
    for (size_t i = 1; i < count && i < most; i++)
        room -= mark_contents(timeline, slow[i], room, marks);
    free(slow);
    return PROF_OK;
}

static void keep_newest(prof_profile *profile, size_t most, const bool *marks)
{
    struct timeline *timeline = &profile->timeline;
    uint64_t began = timeline->events[0].start_ns;
    uint64_t cut = timeline->events[timeline->event_count - most - 1].start_ns, gap_end = cut;
    size_t kept = 0;
    for (size_t i = 0; i < timeline->event_count; i++) {
        struct timeline_event event = timeline->events[i];
        if (event.kind == TIMELINE_GAP && event.start_ns <= gap_end)
            gap_end = event_end(&event) > gap_end ? event_end(&event) : gap_end;
        else if (event_end(&event) >= cut || event.is_slow || marks[i])
            timeline->events[kept++] = event;
    }
    timeline->event_count = kept;
    profile_add_event(profile, (struct timeline_event){began, gap_end - began, .kind = TIMELINE_GAP});
    timeline_sort(profile);
}

prof_status timeline_trim(prof_profile *profile, size_t most_events, size_t most_slow)
{
    struct timeline *timeline = &profile->timeline;
    bool *marks = calloc(timeline->event_count + 1, sizeof *marks);
    prof_status status = marks ? keep_slowest(timeline, most_slow, most_events, marks) : fail_no_memory();
    if (marks && status == PROF_OK && timeline->event_count > most_events + 1) {
        keep_newest(profile, most_events, marks);
        status = profile_status(profile);
    }
    free(marks);
    return status;
}
