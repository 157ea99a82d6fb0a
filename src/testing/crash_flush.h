/*
 * A test's process may end with no teardown: Check calls _exit when an assertion fails, the test may crash, and at a
 * timeout it is killed. A thread of ours saves its work from time to time, and finishes it while the dying one waits.
 */
#pragma once
#include "prof.h"

struct last_will {
    void (*save)(void);   /* soon at first, then once a second */
    void (*finish)(void); /* before _exit, exit or a crash; again is harmless */
};

/* Holds for this process only. `will` must be static. After a failure, only exit is covered. */
prof_status crash_flush_watch(const struct last_will *will);

/* Once it returns, neither function runs. It also clears what a forked child has inherited. */
void crash_flush_unwatch(void);
