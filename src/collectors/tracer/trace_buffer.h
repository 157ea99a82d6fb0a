/* What the session does with a trace buffer. Hooks must not call any of this. */
#pragma once
#include "collectors/tracer/timing.h"

/* NULL if memory runs out. */
struct trace_buffer *trace_buffer_create(const struct collector_settings *settings);

/* Accepts NULL. No hook may be using it. */
void trace_buffer_destroy(struct trace_buffer *buffer);

/* Reads every thread's CPU clock, so that its time before its first hook can be known. */
void trace_buffer_take_baseline(struct trace_buffer *buffer);

/* The end of the time that is to be accounted for. */
struct cut {
    uint64_t ticks;
    const struct trace_buffer *successor; /* that began then, and has read the threads' CPU clocks; or NULL */
    bool baseline_is_exact;               /* the buffer's own baseline was taken as its epoch began */
};

/*
 * Shows the time that no hook has accounted for yet: each thread's since its last hook, and with an exact baseline,
 * that of the threads which have run none.
 */
typedef void (*open_segment_visitor)(struct trace_node *node, struct segment segment, void *argument);
void trace_buffer_each_open_segment(struct trace_buffer *buffer, struct cut cut, open_segment_visitor visit,
                                    void *argument);

/* Tells a new buffer where the threads of the old one are, in case they stay there without a hook. */
void trace_buffer_carry_over(struct trace_buffer *buffer, const struct trace_buffer *old);

/* At the end of an epoch, after which its open calls are roots. */
void trace_buffer_end_open_spans(struct trace_buffer *buffer, uint64_t now);
