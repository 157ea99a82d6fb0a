/* The length of each single call: its latency, and its span on the timeline. Signal-safe. */
#pragma once
#include "collectors/timeline.h"
#include "collectors/tracer/trace.h"
#include "runtime/histogram.h"

static inline void span_begin(const struct trace *trace, struct shadow_frame *frame, uint64_t now)
{
    frame->entered_fine = trace->watch.program_fine;
    frame->entered = now;
}

static inline void span_add_latency(const struct trace *trace, const struct shadow_frame *frame)
{
    struct histogram *latency = frame->node->latency;
    if (!latency)
        return;
    int64_t fine = trace->watch.program_fine - frame->entered_fine;
    uint64_t ticks = fine > 0 ? (uint64_t)fine >> FINE_BITS : 0;
    latency->counts[histogram_bucket(ticks)]++;
    if (ticks > latency->max)
        latency->max = ticks;
}

static inline struct ring_event span_event(const struct shadow_frame *frame, uint64_t now)
{
    return (struct ring_event){frame->entered, ticks_between(frame->entered, now), (uintptr_t)frame->node,
                               frame->node->span_tag};
}

/* A new chunk of the ring may cost a page fault, which only a slow hook keeps out of the program's time. */
static inline bool span_can_end_quickly(const struct trace *trace, const struct shadow_frame *frame)
{
    return !frame->node->span_tag || (uintptr_t)trace->spans.next % CHUNK_BYTES != 0;
}

static inline void span_end_quickly(struct trace *trace, const struct shadow_frame *frame, uint64_t now)
{
    if (frame->node->span_tag)
        ring_put_quickly(&trace->spans, span_event(frame, now));
    span_add_latency(trace, frame);
}

static inline void span_end(struct trace *trace, const struct shadow_frame *frame, uint64_t now)
{
    if (frame->node->span_tag)
        ring_put(&trace->buffer->settings.timeline->ring, &trace->spans, span_event(frame, now));
    span_add_latency(trace, frame);
}

/* Calls that are still open are shown up to now. They have no latency. */
static inline void spans_end_open(const struct trace *trace, uint64_t now)
{
    for (const struct shadow_frame *frame = trace->top; frame != &trace->ground; frame = frame->below)
        if (frame->function && frame->node->span_tag)
            ring_add(&trace->buffer->settings.timeline->ring, span_event(frame, now), 0);
}
