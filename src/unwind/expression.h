/* The DWARF expressions (DWARF 5, section 2.5) that unwind data may hold. Their time and room are bounded. */
#pragma once
#include "unwind/cpu.h"
#include "unwind/stack.h"

static inline bool frame_get(const struct frame_state *frame, uint64_t number, uintptr_t *value)
{
    if (number >= CPU_REGISTERS || !(frame->known & REGISTER_BIT(number)))
        return false;
    *value = frame->registers[number];
    return true;
}

/* `first` is on the expression's stack as it starts, unless it is NULL. */
bool expression_evaluate(struct cursor code, const struct frame_state *frame, struct stack *stack,
                         const uintptr_t *first, uintptr_t *result);
