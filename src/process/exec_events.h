/* Tells of a coming exec, through any function of that family. A child of vfork or posix_spawn tells nobody. */
#pragma once
#include <stdbool.h>

/* exec may be called from a signal handler, so both must be signal-safe. Either may be NULL. */
struct exec_listener {
    void (*before)(void);
    void (*failed)(void);
};

/* Listens for good; again is harmless. False if libc can't be patched. */
bool exec_events_listen(const struct exec_listener *listener);
