/*
 * A trace's cache of calls. The key holds the distance between the caller's frame and the callee's, so a call misses
 * after a longjmp or a switch of stacks, and a hit needs no other proof that the top frame is the true parent.
 */
#pragma once
#include "collectors/tracer/event.h"
#include "collectors/tracer/trace.h"

#define EDGE_PROBES 4

static inline uintptr_t swap_halves(uintptr_t bits)
{
    return bits << 32 | bits >> 32;
}

static inline struct edge edge_for(const struct shadow_frame *caller, struct event event)
{
    return (struct edge){.caller = caller->node,
                         .callee = event.pc ^ swap_halves(event.function),
                         .route = event.call_site ^ swap_halves(caller->sp - event.sp)};
}

/* The first of EDGE_PROBES places. The distance is left out, so that alloca can't fill the table. */
static inline struct edge *edge_home(const struct trace *trace, struct event event)
{
    uint64_t hash = (event.pc + 9 * event.call_site + (uintptr_t)trace->top->node) * UINT64_C(0x9e3779b97f4a7c15);
    return &trace->edges[hash >> 48 & trace->edge_mask];
}

/* The node for a call from the top frame, or NULL. */
static inline struct trace_node *edges_find(const struct trace *trace, struct event event)
{
    struct edge wanted = edge_for(trace->top, event);
    const struct edge *edge = edge_home(trace, event);
    for (const struct edge *end = edge + EDGE_PROBES; edge < end; edge++)
        if (__builtin_expect(edge->caller == wanted.caller && edge->callee == wanted.callee &&
                                 edge->route == wanted.route, 1))
            return edge->node;
    return NULL;
}

bool edges_create(struct trace *trace, struct arena *arena);
void edges_add(struct trace *trace, struct event event, struct trace_node *node);
void edges_clear(struct trace *trace);
