/* Notifies listeners just before any of the exec functions runs, except in a child of vfork or posix_spawn. */
#pragma once
#include <stdbool.h>

/* exec may be called from a signal handler, so both must be signal-safe. Either may be NULL. */
struct exec_listener {
    void (*before)(void);
    void (*failed)(void);
};

/* Registers a listener permanently. Calling it twice is harmless. False if libc can't be interposed. */
bool exec_events_listen(const struct exec_listener *listener);
