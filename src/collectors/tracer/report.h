/* Turns a buffer's counters into times, and sends them to a sink. */
#pragma once
#include "collectors/tracer/trace_buffer.h"

struct report {
    struct raw_sink *sink;
    const struct trace_buffer *buffer;
    double ns_per_tick;
    uint64_t calls;
    double ticks;
    double brief_ticks; /* in functions that do next to nothing between two hooks */
    bool has_overflow;
    bool has_silent_threads;
};

/* Sends all of the buffer's nodes. Its threads may be running. */
struct report report_trace_buffer(const struct trace_buffer *buffer, struct raw_sink *sink);

/* An open_segment_visitor that adds to a report, after its nodes, and leaves the buffer as it is. */
void report_open_segment(struct trace_node *node, struct segment segment, void *report);

/* Sends the notes. */
void report_finish(const struct report *report);
