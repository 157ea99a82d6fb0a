/* Works out the rule for a place in the code: what the cache does not have yet. Signal-safe. */
#pragma once
#include "unwind/cpu.h"

/* Code at the bottom of a stack that the unwind data doesn't mark as such. unwind_prepare finds it. */
struct stack_bottoms {
    _Atomic uintptr_t context_return;
    _Atomic uintptr_t loader_entry;
};
extern struct stack_bottoms stack_bottoms;

struct rule decode_rule(const struct module_view *module, uintptr_t address);

/* False if the address is not in the module's code. */
bool read_code_window(const struct module_view *module, uintptr_t address, struct code_window *window);
