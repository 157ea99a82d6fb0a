/* What the rest of the library asks of the tracer, besides tracer_collector. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

/* Whether the function that will be returned to at this address was built with -finstrument-functions. */
bool tracer_finds_hooks_at(const void *return_address);

/* The address of the first call of a hook in this loaded code, or 0. */
uintptr_t tracer_next_hook_call(uintptr_t start, uintptr_t end);

/* The same for a jump to the start of a function. `*callee` is 0 if that is in another module. */
uintptr_t tracer_next_tail_call(uintptr_t start, uintptr_t end, uintptr_t *callee);

/*
 * Whether the function with this code loads its own address, as it must to tell a hook. It may miss unusual instruction
 * sequences.
 */
bool tracer_takes_own_address(uintptr_t start, uintptr_t end);
