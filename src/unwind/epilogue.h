/*
 * Where a function without unwind data keeps its return address, as its own code shows: the code is followed from the
 * pc to a return, with each register held as a formula in terms of the registers at the pc. Signal-safe.
 *
 * Unlike a search of the stack, this is not misled by the return addresses that earlier calls left behind.
 */
#pragma once
#include "unwind/instruction.h"
#include "unwind/stack.h"

#define FORMULA_LOADS_MAX 2

/* base + offsets[0], and then for each load, the word at that address plus the next offset. */
struct formula {
    uint16_t base; /* from NO_REGISTER up, a value that is not known */
    uint16_t loads;
    int32_t offsets[FORMULA_LOADS_MAX + 1];
};

/* From the least telling to the most. */
enum epilogue_kind {
    EPILOGUE_NONE,       /* every path that was tried loops or traps */
    EPILOGUE_AFTER_CALL, /* a call, and a return with no frame to undo: perhaps the next function's, after a noreturn */
    EPILOGUE_UNKNOWN,
    EPILOGUE_BY_POINTER, /* a jump through a pointer: a tail call, or perhaps a switch */
    EPILOGUE_FOUND,
};

struct epilogue {
    uint32_t kind;
    uint32_t lacks_frame_pointer; /* at the pc, that register is sure to be the caller's */
    struct formula pc, sp, fp;    /* the caller's */
};

/* Both start at the frame's pc. The second remembers its answers. */
void epilogue_trace(const struct module_view *module, const struct frame_state *frame, struct epilogue *epilogue);
void epilogue_find(const struct module_view *module, const struct frame_state *frame, struct epilogue *epilogue);

/* False if the frame lacks a register that is needed, or the stack can't be read. */
bool epilogue_apply(const struct epilogue *epilogue, struct stack *stack, const struct frame_state *frame,
                    struct frame_state *caller);
