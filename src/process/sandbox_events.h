/*
 * Tells of a sandbox that the program is about to enter, through prctl, syscall (as libseccomp does), chroot or
 * pivot_root.
 *
 * A seccomp filter that may kill us is fatal: everyone stands down first, our threads end, libc gets its functions
 * back, and is_sandboxed() is true for good. Any other sandbox only restricts files: everyone saves first, and our
 * threads come back inside it.
 */
#pragma once
#include <stdbool.h>

/* Each runs on the program's thread, outside the profiler, and may be NULL. */
struct sandbox_listener {
    bool (*makes_any_call)(void); /* beyond those of system_calls.h */
    void (*stand_down)(void);
    void (*tell_descendants)(void); /* follows that; in a child of a raw clone it comes alone, so it takes no lock */
    void (*save)(void);
    void (*restricted)(void); /* follows `save`, if the sandbox has closed */
};

/* Listens for good; again is harmless, and so is NULL. Does nothing where libc can't be interposed. */
void sandbox_events_listen(const struct sandbox_listener *listener);

/* During `stand_down` and `save`, what a profile's reader should be told. Otherwise NULL. */
const char *sandbox_events_note(void);
