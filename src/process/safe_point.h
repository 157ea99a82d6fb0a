/* Decides whether a signal handler may allocate and start a thread. It may if it has not interrupted such work. */
#pragma once
#include <stdbool.h>
#include <ucontext.h>

/* Whether the answers below can be trusted. Not in a static link, nor with another allocator than libc's. */
bool safe_points_are_known(void);

/* Signal-safe. */
bool is_safe_point(const ucontext_t *context);

/* Whether the signal has made a system call fail with EINTR. */
bool has_interrupted_call(const ucontext_t *context);
