/* Keeps a trace's shadow stack in step with the real one. Signal-safe. */
#pragma once
#include "collectors/tracer/event.h"
#include "collectors/tracer/trace.h"

/* There must be a frame above the top one. */
static inline void stack_push(struct trace *trace, struct event event, struct trace_node *node)
{
    struct shadow_frame *frame = trace->top->above;
    frame->node = node;
    frame->function = event.function;
    frame->call_site = event.call_site;
    frame->sp = event.sp;
    frame->pc = event.pc;
    node->calls++;
    atomic_signal_fence(memory_order_seq_cst);
    trace->top = frame;
}

/* Whether an exit clearly belongs to the top frame. */
static inline bool stack_top_exits(const struct shadow_frame *top, struct event event)
{
    if (UNLIKELY(top->function != event.function))
        return false;
    return LIKELY(event.sp == top->sp) || (event_is_tail_call(event) && event.sp > top->sp &&
                                           event.sp <= top->below->sp && event.call_site == top->call_site);
}

/* Both apply an event, and return the node to charge for the time before it. The first also discards all frames. */
struct trace_node *stack_begin(struct trace *trace, struct event event);
struct trace_node *stack_follow(struct trace *trace, struct event event);
