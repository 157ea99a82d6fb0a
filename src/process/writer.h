/*
 * A background thread that writes profiles for threads that can't: one in a signal handler may hold any lock of libc's.
 * So asking is signal-safe, and every wait has a time limit. Start from {0}.
 */
#pragma once
#include <pthread.h>

#include "prof.h"
#include "runtime/rcu.h"

enum writer_request {
    WRITER_SAVE = 1,     /* write everything so far, and go on: an exec may fail */
    WRITER_FINISH = 2,   /* write the last profile: the process is ending */
    WRITER_DRAIN = 4,    /* and wait for uploads */
    WRITER_OWN_BITS = 8, /* the first bit that a step may give a meaning of its own */
};

/* Runs with the lock held, whenever it is due or asked. Returns the nanoseconds until it is due again. */
typedef uint64_t (*writer_step)(unsigned requests);

struct writer {
    pthread_mutex_t lock;
    _Atomic(const void *) lock_holder;
    writer_step step;
    atomic_uint requests;
    atomic_uint tickets_given;
    atomic_uint tickets_served; /* a futex */
    struct rcu_ptr thread;
};

void writer_lock(struct writer *writer);
void writer_unlock(struct writer *writer);

/* With the lock held. If the thread exists already, this only makes it take a step. */
prof_status writer_start(struct writer *writer, const char *name, writer_step step);

/* With the lock held, from the step too. Whoever still waits is told that the request is done. */
void writer_stop(struct writer *writer);

/* In a forked child. Returns whether the lock was held, so that what it guards may be half changed. */
bool writer_after_fork(struct writer *writer);

enum writer_outcome {
    WRITER_DONE,
    WRITER_STALLED, /* it has used no CPU time for `stall_ns`, or needs the caller's lock */
    WRITER_LATE,    /* `deadline_ns` has come, on CLOCK_MONOTONIC */
    WRITER_ABSENT,
};

#define NO_DEADLINE UINT64_MAX

/*
 * Asks for a step with these requests, or none, and waits for its end. Keeps errno, and stays out of the profile. While
 * threads are deferred (background.h), a signal handler may ask only at a safe point.
 */
enum writer_outcome writer_ask(struct writer *writer, unsigned requests, uint64_t stall_ns, uint64_t deadline_ns);
