/*
 * A trace's cache of calls. The key holds the distance between the caller's frame and the callee's, so a lookup fails
 * after a longjmp or a switch of stacks. If it succeeds, the top frame is the true caller, and no unwinding is needed.
 */
#pragma once
#include "collectors/tracer/event.h"
#include "collectors/tracer/trace.h"

#define EDGE_PROBES 4

/*
 * The first of EDGE_PROBES places. The distance is left out, so that alloca can't fill the table. The caller's node is
 * added last, since it comes from the previous hook, and the rest can be worked out before that one has finished.
 */
static inline struct edge *edge_home(const struct trace *trace, struct event event)
{
    uint32_t site = (uint32_t)(event.pc + 2 * event.call_site) * UINT32_C(0x9e3779b1) >> 11;
    return (struct edge *)((char *)trace->edges + ((site + (uintptr_t)trace->top->node) & trace->edge_mask));
}

static inline bool edge_matches(const struct edge *edge, const struct shadow_frame *caller, struct event event)
{
    return LIKELY(edge->caller == caller->node) && LIKELY(edge->call_site == (uint32_t)event.call_site) &&
           LIKELY(edge->pc == (uint32_t)event.pc) && LIKELY(edge->function == (uint32_t)event.function) &&
           LIKELY(event.sp + (uintptr_t)edge->distance == caller->sp);
}

/* The edge for a call from the top frame, if it is in one of the first `probes` places, or NULL. */
static inline const struct edge *edges_find(const struct trace *trace, struct event event, size_t probes)
{
    const struct edge *home = edge_home(trace, event);
    for (size_t index = 0; index < probes; index++)
        if (edge_matches(&home[index], trace->top, event))
            return &home[index];
    return NULL;
}

bool edges_create(struct trace *trace, struct arena *arena);
void edges_add(struct trace *trace, struct event event, struct trace_node *node);
void edges_clear(struct trace *trace);
