/* Whether a seccomp sandbox has closed that may kill the process at a system call of ours: see
 * process/sandbox_events.h. */
#pragma once
#include <stdatomic.h>
#include <stdbool.h>

extern atomic_bool sandbox_has_closed;

/* From then on we make no system call, allocate nothing and read no clock, for the rest of the process's life. */
static inline bool is_sandboxed(void)
{
    return atomic_load_explicit(&sandbox_has_closed, memory_order_relaxed);
}
