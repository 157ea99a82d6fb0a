/* Where the first instructions of redirected functions now run. They have no unwind data there. Signal-safe. */
#pragma once
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

struct trampoline {
    const struct trampoline *older;
    uintptr_t function;
    uintptr_t start, moved, end;       /* a stub comes first, and from `moved` on the function's own instructions */
    uintptr_t jump_offset, moved_size; /* from the function's entry */
};

/* The newest. Entries are never removed. */
extern _Atomic(const struct trampoline *) trampolines;

/* For a probe's, which lies within a page, and whose `function` is the instruction that it replaces. One at a time. */
void trampoline_add_probe(struct trampoline *trampoline);

/* The place in a function at which the stack is as it is at `address`. 0 if that is in no trampoline. */
uintptr_t trampoline_origin(uintptr_t address);

/* Whether `address` is in a probe's, before the function's own instruction. */
bool trampoline_is_overhead(uintptr_t address);
