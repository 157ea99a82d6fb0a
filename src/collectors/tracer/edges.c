#include "collectors/tracer/edges.h"

#include <string.h>

#include "runtime/arena.h"
#include "runtime/random.h"

#define FIRST_SIZE ((size_t)16)
#define LARGEST_SIZE ((size_t)1 << 16)
#define GROWTH 4

static size_t table_size(const struct trace *trace)
{
    return trace->edge_mask / sizeof *trace->edges + 1;
}

/* The new table is empty: what is still in use comes back through the slow path. */
static bool replace_table(struct trace *trace, struct arena *arena, size_t size)
{
    struct edge *edges = arena_allocate(arena, (size + EDGE_PROBES - 1) * sizeof *edges);
    if (!edges)
        return false;
    trace->edges = edges;
    atomic_signal_fence(memory_order_seq_cst);
    trace->edge_mask = (size - 1) * sizeof *edges;
    trace->edge_count = 0;
    return true;
}

bool edges_create(struct trace *trace, struct arena *arena)
{
    return replace_table(trace, arena, FIRST_SIZE);
}

void edges_add(struct trace *trace, struct event event, struct trace_node *node)
{
    intptr_t distance = (intptr_t)(trace->top->sp - event.sp);
    if (distance != (int32_t)distance)
        return;

    /* A sparse table has few collisions, each of which costs a mispredicted branch on every call. */
    size_t size = table_size(trace);
    if (trace->edge_count >= size / 8 && size < LARGEST_SIZE && size * 256 < trace->buffer->settings.max_memory / 4)
        replace_table(trace, trace->buffer->arenas[ARENA_PATHS], size * GROWTH);

    struct edge *home = edge_home(trace, event), *place = home;
    while (place < home + EDGE_PROBES && place->caller)
        place++;
    if (place == home + EDGE_PROBES)
        place = home + random_below(&trace->watch.random, EDGE_PROBES);
    else
        trace->edge_count++;

    /* A signal handler may jump out of this, and must not leave half of an edge. */
    place->caller = NULL;
    atomic_signal_fence(memory_order_seq_cst);
    *place = (struct edge){.node = node,
                           .function = (uint32_t)event.function,
                           .call_site = (uint32_t)event.call_site,
                           .pc = (uint32_t)event.pc,
                           .distance = (int32_t)distance};
    atomic_signal_fence(memory_order_seq_cst);
    place->caller = trace->top->node;
}

void edges_clear(struct trace *trace)
{
    memset(trace->edges, 0, (table_size(trace) + EDGE_PROBES - 1) * sizeof *trace->edges);
    trace->edge_count = 0;
}
