/* Checks a supposed return address against the call before it. Signal-safe. */
#pragma once
#include "unwind/instruction.h"
#include "unwind/step.h"

/* A function that has unwind data. */
struct covered_function {
    struct module_view module;
    struct fde fde;
};

static inline bool function_find(struct unwinder *unwinder, uintptr_t address, struct covered_function *function)
{
    function->module = unwinder_view(unwinder, address);
    return fde_find(&function->module, address, &function->fde);
}

static inline bool function_holds(const struct covered_function *function, uintptr_t address)
{
    return address >= function->fde.start && address < function->fde.end;
}

static inline struct cursor function_code(const struct covered_function *function)
{
    struct cursor code = cursor_at(&function->module, function->fde.start);
    return cursor_take(&code, function->fde.end - function->fde.start);
}

/* How far above the measured size a fixed frame may end, through padding for alignment. */
#define FRAME_PADDING_MAX (2 * sizeof(uintptr_t))

bool function_measure_frame(const struct covered_function *function, uintptr_t address, struct frame_size *size);

bool follows_call(struct unwinder *unwinder, uintptr_t return_address);

/* Of that call, through the PLT. 0 if there is none, or it goes through a pointer. */
uintptr_t call_target(struct unwinder *unwinder, uintptr_t return_address);

enum verdict {
    VERDICT_NO,
    VERDICT_PERHAPS,
    VERDICT_YES,
};

/* Did the call that `caller` is at lead to the function that holds `callee_address`? */
enum verdict judge_caller(struct unwinder *unwinder, const struct frame_state *caller, uintptr_t callee_address);
