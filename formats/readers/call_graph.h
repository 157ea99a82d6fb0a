/*
 * Stacks for a profile that has only a call graph: each function's own cost, and the cost of each call from it.
 *
 * Cost flows in at the roots and along the calls until it meets some function's own cost. Wherever it branches, it is
 * shared out in proportion. Pieces too small to see are kept whole, so the tree stays small. Own costs and counts of
 * calls come out exact. So do the totals of functions and of calls, but for those in cycles.
 */
#pragma once
#include "model/profile.h"
#include "model/table.h"

/* A function may have several vertices, for its threads, callers or depths of recursion. */
struct vertex {
    uint32_t function, context;
    uint32_t variant;    /* tells those apart */
    uint32_t is_reentry; /* it ran only while the function was already on the stack */
};

#define OWN_COST UINT32_MAX

/* A line's own cost, or a call from it. */
struct arc {
    uint32_t from, line;
    uint32_t callee; /* a vertex, or OWN_COST */
};

#define CALL_COUNTS MAX_METRICS

/* Start from call_graph_open. */
struct call_graph {
    struct table vertices, arcs;
    uint64_t *columns[MAX_METRICS + 1]; /* by the profile's metric or CALL_COUNTS, then by arc; NULL while all 0 */
    size_t capacity;
};

struct call_graph call_graph_open(void);
void call_graph_close(struct call_graph *graph);

/* These are false if memory runs out. */
bool call_graph_arc(struct call_graph *graph, struct arc arc, uint32_t *index);
bool call_graph_add(struct call_graph *graph, uint32_t arc, size_t column, uint64_t value);

/* Adds the samples, and a note on how far they can be trusted. The counts of calls become the metric of calls. */
prof_status call_graph_unfold(struct call_graph *graph, prof_profile *profile);
