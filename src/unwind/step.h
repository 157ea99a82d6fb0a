/* One step, from a frame to its caller's. Signal-safe. */
#pragma once
#include "unwind/cfi.h"
#include "unwind/mapping.h"
#include "unwind/rule_cache.h"
#include "unwind/stack.h"

/* What a walk reads through. */
struct unwinder {
    struct stack stack;
    struct memory *modules; /* for those that can be unloaded; NULL to read them in place */
    struct mapping mapping; /* the last module met */
    uint64_t to_set;        /* added to an address in it, this gives the argument of rule_cache_set */
    struct probed_memory probed;
};

/* An address inside the instruction that the frame is at. A call may be the last one of its function. */
static inline uintptr_t frame_address(const struct frame_state *frame)
{
    return frame->pc - !frame->is_interrupted;
}

/* Makes the module that holds `address` the unwinder's current one. False if there is none. */
static inline bool unwinder_enter(struct unwinder *unwinder, uintptr_t address)
{
    if (address - unwinder->mapping.start >= unwinder->mapping.size) {
        const struct mapping found = mapping_of(address, unwinder->modules);
        unwinder->mapping = found;
        unwinder->to_set = found.to_code + rule_cache_shift(address + found.to_code);
        return found.size > 0;
    }
    return true;
}

/* The module that holds `address`, or else the view of generated code, which takes any readable memory for code. */
struct module_view unwinder_view(struct unwinder *unwinder, uintptr_t address);
struct module_view unwinder_view_generated(struct unwinder *unwinder);

/* From the cache, or else into it. */
struct rule unwinder_rule(struct unwinder *unwinder, uintptr_t address, code_id *code);

/*
 * Both leave the frame alone if they fail. Where the rule is simple, the quick step recovers only pc, sp and fp. The
 * full one recovers every register, for the few frames whose rule depends on another.
 */
bool step_quickly(struct unwinder *unwinder, struct rule rule, struct frame_state *frame);
bool step_fully(struct unwinder *unwinder, struct rule rule, struct frame_state *frame);

/* The heart of the full step. */
bool step_by_unwind_data(const struct module_view *module, struct stack *stack, struct frame_state *frame);
