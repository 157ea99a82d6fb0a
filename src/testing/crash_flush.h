/*
 * A test's process may end with no teardown: Check calls _exit when an assertion fails, the test may crash, and at a
 * timeout it is killed. A writer thread saves its profile from time to time, and finishes it while the test's waits.
 */
#pragma once
#include "prof.h"

struct crash_flush_actions {
    void (*save)(void);   /* soon at first, then once a second */
    void (*finish)(void); /* before _exit, exit or a crash; again is harmless */
};

/* Starts the thread, before the session. `actions` must be static. After a failure, only exit is covered. */
prof_status crash_flush_prepare(const struct crash_flush_actions *actions);

/* Once the session runs. */
void crash_flush_watch(void);

/* Once it returns, neither action runs. It also clears what a forked child has inherited. */
void crash_flush_unwatch(void);
