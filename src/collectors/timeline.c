#include "collectors/timeline.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"

/* The next thread inherits the entry, and clears it when it claims it. */
static void forget_open_blocks(struct thread *thread)
{
    struct open_blocks *open = thread_part_of(thread, &open_blocks_part);
    if (open == own_open_blocks)
        own_open_blocks = NULL;
    for (size_t index = 0; index < OPEN_BLOCKS; index++)
        open->starts[index] = 0;
    open->depth = 0;
}

void open_blocks_prepare(void)
{
    thread_part_reserve(&open_blocks_part, forget_open_blocks);
}

struct timeline_recording *timeline_open(size_t memory, uint64_t slow_ns)
{
    struct timeline_recording *timeline = aligned_alloc(_Alignof(struct timeline_recording), sizeof *timeline);
    if (!timeline)
        return NULL;
    memset(timeline, 0, sizeof *timeline);
    open_blocks_prepare();
    ticks_measure_rate();
    timeline->slow_ns = slow_ns;
    timeline->slow_ticks = slow_ns ? ticks_of_ns(slow_ns) : UINT64_MAX;
    timeline_begin(timeline);
    ring_open(&timeline->ring, memory, timeline->slow_ticks);
    return timeline;
}

uint64_t timeline_begin(struct timeline_recording *timeline)
{
    timeline->began_unix_ns = clock_ns(CLOCK_REALTIME);
    timeline->began_ticks = ticks_fenced();
    return timeline->began_unix_ns;
}

void timeline_abandon(struct timeline_recording *timeline)
{
    if (timeline && !timeline->has_stuck_writer)
        ring_close(&timeline->ring);
}

void timeline_close(struct timeline_recording *timeline)
{
    if (!timeline || timeline->has_stuck_writer)
        return;
    ring_close(&timeline->ring);
    free(timeline);
}

uint32_t timeline_new_source(const struct timeline_recording *timeline)
{
    static uint32_t last;
    return timeline ? (last = last % LAST_SOURCE + 1) : 0;
}

/* ---- Copying ---- */

static void append(struct timeline_recording *timeline, struct read_events *list, struct read_event event)
{
    if (ARRAY_RESERVE(list->items, list->capacity, list->count + 1))
        list->items[list->count++] = event;
    else
        timeline->lacked_memory = true;
}

static void copy_slow_block(void *argument, const struct ring_event *block, uint64_t number)
{
    struct timeline_recording *timeline = argument;
    append(timeline, &timeline->slow_blocks, (struct read_event){*block, number});
}

#define FOR_EACH_READ(name, list) \
    for (const struct read_event *(name) = (list).items; (name) && (name) < (list).items + (list).count; (name)++)

/* A slow block is in the ring too. */
static void copy_event(void *argument, const struct ring_event *event, uint64_t detail)
{
    struct timeline_recording *timeline = argument;
    if (event->value >= timeline->slow_ticks && tag_kind(event->tag) >= TIMELINE_PASS) {
        FOR_EACH_READ(block, timeline->slow_blocks)
        {
            if (block->event.start == event->start && block->event.subject == event->subject &&
                block->event.tag == (event->tag & ~TAG_IS_KEPT))
                return;
        }
    }
    append(timeline, &timeline->events, (struct read_event){*event, detail});
}

static void copy_events(struct timeline_recording *timeline, uint32_t source)
{
    ring_read(&timeline->ring, &(struct event_reader){source, timeline->resets, copy_event, copy_slow_block, timeline});
}

void timeline_begin_snapshot(struct timeline_recording *timeline, bool reset)
{
    ticks_measure_rate();
    timeline->ns_per_tick = ns_per_tick();
    timeline->resets = reset;
    timeline->snapshot_unix_ns = clock_ns(CLOCK_REALTIME);
    timeline->snapshot_ticks = ticks_fenced();
    copy_events(timeline, ANY_SOURCE);
    timeline->dropped_until = timeline->ring.dropped_until;
}

/* ---- Fitting ---- */

static bool is_inside(const struct ring_event *event, const struct ring_event *block)
{
    return event->start - block->start < block->value &&
           tag_context(event->tag).thread == tag_context(block->tag).thread;
}

/* The index of the shortest slow block that an event begins in, or SIZE_MAX. */
static size_t block_around(const struct timeline_recording *timeline, const struct ring_event *event)
{
    const struct read_event *blocks = timeline->slow_blocks.items;
    size_t shortest = SIZE_MAX;
    for (size_t index = 0; index < timeline->slow_blocks.count && index < MOST_SLOW_BLOCKS; index++)
        if (is_inside(event, &blocks[index].event) &&
            (shortest == SIZE_MAX || blocks[index].event.value < blocks[shortest].event.value))
            shortest = index;
    return shortest;
}

void timeline_fit_samples(struct timeline_recording *timeline, uint64_t error_ns)
{
    double sampled_ns[MOST_SLOW_BLOCKS] = {0};
    for (int is_scaling = 0; is_scaling <= 1; is_scaling++) {
        for (size_t index = 0; index < timeline->events.count; index++) {
            struct ring_event *sample = &timeline->events.items[index].event;
            size_t around = tag_kind(sample->tag) == TIMELINE_SAMPLE ? block_around(timeline, sample) : SIZE_MAX;
            if (around == SIZE_MAX)
                continue;
            const struct ring_event *block = &timeline->slow_blocks.items[around].event;
            double ns = (double)sample->value, block_ns = (double)block->value * timeline->ns_per_tick;
            if (!is_scaling)
                sampled_ns[around] += ns = fmin(ns, (double)(sample->start - block->start) * timeline->ns_per_tick);
            else if (fabs(block_ns - sampled_ns[around]) < fmin((double)error_ns, sampled_ns[around]))
                ns *= block_ns / sampled_ns[around];
            sample->value = (uint64_t)ns;
        }
    }
}

/* ---- Sending ---- */

uint64_t timeline_unix_ns(const struct timeline_recording *timeline, uint64_t ticks)
{
    double since_ns = (double)(int64_t)(ticks - timeline->began_ticks) * timeline->ns_per_tick;
    return timeline->began_unix_ns + (uint64_t)llround(since_ns);
}

/* Both ends are converted alike, so that rounding never makes a span stick out of the one around it. */
struct raw_event timeline_convert(const struct timeline_recording *timeline, const struct ring_event *event)
{
    uint64_t start_ns = timeline_unix_ns(timeline, event->start);
    uint64_t value =
        ring_event_is_span(event) ? timeline_unix_ns(timeline, ring_event_end(event)) - start_ns : event->value;
    return (struct raw_event){
        .kind = tag_kind(event->tag), .start_unix_ns = start_ns, .value = value, .context = tag_context(event->tag)};
}

/* Where some events were dropped, those that are left would give a false picture. */
static bool is_complete_around(const struct timeline_recording *timeline, const struct ring_event *event)
{
    if (ring_event_end(event) > timeline->dropped_until)
        return true;
    FOR_EACH_READ(block, timeline->slow_blocks)
    {
        if (event->start <= ring_event_end(&block->event) && ring_event_end(event) >= block->event.start)
            return true;
    }
    return false;
}

void timeline_send(struct timeline_recording *timeline, struct raw_sink *sink, uint32_t source, event_resolver *resolve,
                   void *argument)
{
    if (timeline->resets)
        copy_events(timeline, source);
    FOR_EACH_READ(each, timeline->events)
    {
        if (tag_source(each->event.tag) != source || !is_complete_around(timeline, &each->event))
            continue;
        struct raw_event event = timeline_convert(timeline, &each->event);
        if (resolve(argument, sink, each->event.subject, each->detail, &event))
            sink->event(sink, &event);
    }
    FOR_EACH_READ(block, timeline->slow_blocks)
    {
        struct raw_event event = timeline_convert(timeline, &block->event);
        event.slow_number = block->detail ? block->detail : 1;
        if (tag_source(block->event.tag) == source && resolve(argument, sink, block->event.subject, 0, &event))
            sink->event(sink, &event);
    }
}

static void send_notes(struct timeline_recording *timeline, struct raw_sink *sink)
{
    struct event_ring *ring = &timeline->ring;
    if ((timeline->resets ? atomic_exchange(&ring->lost, 0) : ring->lost) || timeline->lacked_memory)
        sink->note_on(
            sink, NOTE_LOST,
            "Some events are missing from the timeline, because there was no room for them; raise timeline_memory.");
    if (timeline->resets ? atomic_exchange(&ring->was_thinned, false) : ring->was_thinned)
        sink->note_on(sink, NOTE_LOST,
                      "So much happened during a slow block that only a part of it was kept, the longer spans first; "
                      "raise timeline_memory.");
}

void timeline_end_snapshot(struct timeline_recording *timeline, struct raw_sink *sink)
{
    struct event_ring *ring = &timeline->ring;
    sink->declare_timeline(sink, timeline->slow_ns,
                           timeline->resets ? atomic_exchange(&ring->slow_count, 0) : ring->slow_count);
    if (timeline->dropped_until > timeline->began_ticks) {
        struct raw_event gap = {.kind = TIMELINE_GAP, .start_unix_ns = timeline->began_unix_ns};
        gap.value = timeline_unix_ns(timeline, timeline->dropped_until) - gap.start_unix_ns;
        sink->event(sink, &gap);
    }
    send_notes(timeline, sink);
    free(timeline->events.items);
    free(timeline->slow_blocks.items);
    timeline->events = timeline->slow_blocks = (struct read_events){0};
    timeline->lacked_memory = false;
    if (timeline->resets) {
        timeline->began_ticks = timeline->snapshot_ticks;
        timeline->began_unix_ns = timeline->snapshot_unix_ns;
    }
}
