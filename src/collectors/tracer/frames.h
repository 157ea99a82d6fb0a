/*
 * The memory of a trace's shadow stacks. One is current. Those of coroutines that wait are parked, and are found
 * again by address. Signal-safe.
 */
#pragma once
#include "collectors/tracer/trace.h"

struct parked_stack {
    struct shadow_frame *top; /* NULL if the place is free */
    int64_t program_fine;
};

/* Stacks are told apart by their addresses, to this precision. */
#define PARKING_BYTES ((uintptr_t)4096)

/* The frame above the top one, or NULL if there is no memory for it. */
struct shadow_frame *frames_next(struct trace *trace);

/* The stack that was parked with its top near this address, or NULL. */
struct parked_stack *frames_parked_at(const struct trace *trace, uintptr_t sp);

/* Parks the current stack, and goes on with `stack`, or with an empty one if that is NULL. */
void frames_switch(struct trace *trace, struct parked_stack *stack);

/* Empties the current stack and forgets the parked ones. */
void frames_clear(struct trace *trace);
