/* The length of each single call: its latency, and its span on the timeline. Signal-safe. */
#pragma once
#include "collectors/tracer/trace.h"
#include "runtime/histogram.h"

static inline void span_begin(const struct trace *trace, struct shadow_frame *frame, uint64_t now)
{
    frame->entered_fine = trace->watch.program_fine;
    frame->entered = now;
}

static inline void span_end(struct trace *trace, const struct shadow_frame *frame, uint64_t now)
{
    (void)now;
    struct histogram *latency = frame->node->latency;
    if (latency) {
        int64_t fine = trace->watch.program_fine - frame->entered_fine;
        uint64_t ticks = fine > 0 ? (uint64_t)fine >> FINE_BITS : 0;
        latency->counts[histogram_bucket(ticks)]++;
        if (ticks > latency->max)
            latency->max = ticks;
    }
}
