#include "collectors/tracer/edges.h"

#include <string.h>

#include "runtime/arena.h"
#include "runtime/random.h"

#define FIRST_SIZE ((size_t)16)
#define LARGEST_SIZE ((size_t)1 << 16)
#define GROWTH 4

/* The new table is empty: what is still in use comes back through the slow path. */
static bool replace_table(struct trace *trace, struct arena *arena, size_t size)
{
    struct edge *edges = arena_allocate(arena, (size + EDGE_PROBES - 1) * sizeof *edges);
    if (!edges)
        return false;
    trace->edges = edges;
    atomic_signal_fence(memory_order_seq_cst);
    trace->edge_mask = size - 1;
    trace->edge_count = 0;
    return true;
}

bool edges_create(struct trace *trace, struct arena *arena)
{
    return replace_table(trace, arena, FIRST_SIZE);
}

void edges_add(struct trace *trace, struct event event, struct trace_node *node)
{
    /* A sparse table has few collisions, each of which costs a mispredicted branch on every call. */
    size_t size = trace->edge_mask + 1;
    if (trace->edge_count >= size / 4 && size < LARGEST_SIZE && size * 256 < trace->ledger->settings.max_memory / 4)
        replace_table(trace, trace->ledger->paths, size * GROWTH);

    struct edge *home = edge_home(trace, event), *place = home;
    while (place < home + EDGE_PROBES && place->caller)
        place++;
    if (place == home + EDGE_PROBES)
        place = home + random_below(&trace->watch.random, EDGE_PROBES);
    else
        trace->edge_count++;

    /* A signal handler may jump out of this, and must not leave half of an edge. */
    struct edge edge = edge_for(trace->top, event);
    place->caller = NULL;
    atomic_signal_fence(memory_order_seq_cst);
    *place = (struct edge){.callee = edge.callee, .route = edge.route, .node = node};
    atomic_signal_fence(memory_order_seq_cst);
    place->caller = edge.caller;
}

void edges_clear(struct trace *trace)
{
    memset(trace->edges, 0, (trace->edge_mask + EDGE_PROBES) * sizeof *trace->edges);
    trace->edge_count = 0;
}
