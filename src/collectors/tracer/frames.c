#include "collectors/tracer/frames.h"

#include <string.h>

#include "runtime/arena.h"
#include "runtime/random.h"

/*
 * A stack may take any place in one row. If the row is full, another loses its place. That one is found again by
 * unwinding, but its open calls are then roots, and have no latency.
 */
#define PARKING_ROWS ((size_t)128)
#define ROW_PLACES ((size_t)8)
#define PARKING_PLACES (PARKING_ROWS * ROW_PLACES)

static void link_above(struct shadow_frame *below, struct shadow_frame *above)
{
    if (above)
        above->below = below;
    atomic_signal_fence(memory_order_seq_cst);
    below->above = above;
}

struct shadow_frame *frames_next(struct trace *trace)
{
    if (!trace->top->above && trace->top != &trace->ceiling)
        link_above(trace->top, arena_allocate(trace->buffer->arenas[ARENA_FRAMES], sizeof(struct shadow_frame)));
    return trace->top->above;
}

static struct parked_stack *row_for(const struct trace *trace, uintptr_t sp)
{
    return &trace->parked[mix_bits(sp / PARKING_BYTES) % PARKING_ROWS * ROW_PLACES];
}

struct parked_stack *frames_parked_at(const struct trace *trace, uintptr_t sp)
{
    if (trace->parked_count == 0)
        return NULL;
    struct parked_stack *row = row_for(trace, sp);
    for (struct parked_stack *place = row; place < row + ROW_PLACES; place++)
        if (place->top && place->top->sp / PARKING_BYTES == sp / PARKING_BYTES)
            return place;
    return NULL;
}

/* That of an earlier stack at this address, or else a free one, or else another's. */
static struct parked_stack *place_for(const struct trace *trace, uintptr_t sp)
{
    struct parked_stack *row = row_for(trace, sp), *place = frames_parked_at(trace, sp);
    for (size_t index = 0; !place && index < ROW_PLACES; index++)
        place = row[index].top ? NULL : &row[index];
    return place ? place : &row[mix_bits(sp) / PARKING_ROWS % ROW_PLACES];
}

/* Puts a stack back on the ground, under the spare frames. The current stack must be empty. */
static void attach(struct trace *trace, struct shadow_frame *top)
{
    struct shadow_frame *bottom = top;
    while (bottom->below != &trace->ground)
        bottom = bottom->below;
    link_above(top, trace->ground.above);
    link_above(&trace->ground, bottom);
}

/* Its frames become spare. */
static void evict(struct trace *trace, struct parked_stack *place)
{
    if (!place->top)
        return;
    attach(trace, place->top);
    place->top = NULL;
    trace->parked_count--;
}

static void park(struct trace *trace)
{
    struct shadow_frame *top = trace->top == &trace->ceiling ? trace->ceiling.below : trace->top;
    trace->top = &trace->ground;
    if (!trace->parked)
        trace->parked = arena_allocate(trace->buffer->arenas[ARENA_PATHS], PARKING_PLACES * sizeof *trace->parked);
    if (!trace->parked || top == &trace->ground)
        return;
    link_above(&trace->ground, top->above);
    struct parked_stack *place = place_for(trace, top->sp);
    evict(trace, place);
    *place = (struct parked_stack){top, trace->watch.program_fine};
    trace->parked_count++;
}

static void set_rearranging(struct trace *trace, bool rearranging)
{
    atomic_signal_fence(memory_order_seq_cst);
    trace->rearranging = rearranging;
    atomic_signal_fence(memory_order_seq_cst);
}

void frames_switch(struct trace *trace, struct parked_stack *stack)
{
    set_rearranging(trace, true);
    struct parked_stack resumed = stack ? *stack : (struct parked_stack){0};
    if (stack) {
        stack->top = NULL;
        trace->parked_count--;
    }
    park(trace);
    if (resumed.top) {
        attach(trace, resumed.top);
        trace->top = resumed.top;
        trace->watch.program_fine = resumed.program_fine;
    }
    set_rearranging(trace, false);
}

void frames_clear(struct trace *trace)
{
    trace->top = &trace->ground;
    if (trace->rearranging) { /* a signal handler jumped out of it, so the frames are given up */
        trace->ground.above = NULL;
        trace->parked_count = 0;
        if (trace->parked)
            memset(trace->parked, 0, PARKING_PLACES * sizeof *trace->parked);
    }
    set_rearranging(trace, true);
    for (size_t index = 0; trace->parked_count > 0; index++)
        evict(trace, &trace->parked[index]);
    set_rearranging(trace, false);
}
