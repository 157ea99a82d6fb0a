/*
 * The thread that follows the config file, cuts periods, and writes for threads that can't: one in a signal handler
 * may hold any lock of libc's. So asking and awaiting are signal-safe, and no wait is without end.
 */
#pragma once
#include "prof.h"

enum errand {
    ERRAND_SAVE = 1,         /* before an exec, which may fail */
    ERRAND_LAST_PROFILE = 2, /* the process is ending */
    ERRAND_LAST_UPLOADS = 4,
    ERRAND_GIVE_UP_SIGNAL = 8, /* the program wants the sampler's */
};

/* Runs with the lock held, whenever it is due or asked. Returns the nanoseconds until it is due again. */
typedef uint64_t (*writer_step)(unsigned errands);

/* The lock guards all of app/. */
void writer_lock(void);
void writer_unlock(void);

/* With the lock held. If the thread exists already, this only makes it take a step. */
prof_status writer_start(writer_step step);

/* With the lock held, from the step too. Whoever still waits is told that the errand is done. */
void writer_stop(void);

/* In a forked child. Returns whether the lock was held, so that what it guards may be half changed. */
bool writer_after_fork(void);

enum writer_outcome {
    WRITER_DONE,
    WRITER_STALLED, /* it has used no CPU time for `stall_ns` */
    WRITER_LATE,    /* `deadline_ns` has come, on CLOCK_MONOTONIC */
    WRITER_ABSENT,
};

/* Asks for a step with these errands, or none, and waits for its end. Sets errno. */
enum writer_outcome writer_ask(unsigned errands, uint64_t stall_ns, uint64_t deadline_ns);

/* The same for as long as the writer makes headway: naming a large program's code takes time. Keeps errno. */
enum writer_outcome writer_run_errands(unsigned errands);

/* Waits for the step in progress, if there is one, until that is a second old. Keeps errno. */
void writer_await_step(void);
