/* One step, from a frame to its caller's. Signal-safe. */
#pragma once
#include "unwind/cfi.h"
#include "unwind/placement.h"
#include "unwind/rule_cache.h"
#include "unwind/stack.h"

/* What a walk reads through. */
struct reader {
    struct stack stack;
    struct memory *modules;     /* for those that can be unloaded; NULL to read them in place */
    struct placement placement; /* the last module met */
    uint64_t to_set;            /* added to an address in it, this gives the argument of rule_cache_set */
};

/* An address inside the instruction that the frame is at. A call may be the last one of its function. */
static inline uintptr_t frame_address(const struct frame *frame)
{
    return frame->pc - !frame->is_interrupted;
}

/* Makes the module that holds `address` the reader's current one. False if there is none. */
static inline bool reader_enter(struct reader *reader, uintptr_t address)
{
    if (address - reader->placement.start >= reader->placement.size) {
        const struct placement found = placement_of(address, reader->modules);
        reader->placement = found;
        reader->to_set = found.to_code + rule_cache_shift(address + found.to_code);
        return found.size > 0;
    }
    return true;
}

bool reader_view(struct reader *reader, uintptr_t address, struct module_view *module);

/* From the cache, or else into it. */
struct rule reader_rule(struct reader *reader, uintptr_t address, code_id *code);

/*
 * Both leave the frame alone if they fail. Where the rule is simple, the quick step recovers only pc, sp and fp. The
 * full one recovers every register, for the few frames whose rule depends on another.
 */
bool step_quickly(struct reader *reader, struct rule rule, struct frame *frame);
bool step_fully(struct reader *reader, struct rule rule, struct frame *frame);

/* The heart of the full step. */
bool step_by_unwind_data(const struct module_view *module, struct stack *stack, struct frame *frame);
