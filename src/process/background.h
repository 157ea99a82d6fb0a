/*
 * The profiler's own threads. Each blocks every signal, is never recorded, does not keep the process alive after the
 * program's last thread, and keeps no privilege that the program has dropped. None exists in a forked child.
 *
 * Each has its own table of descriptors, which is lost when it is parked. While any runs, so does the relay: a thread
 * that stays in the program's table, opens nothing, and serves in_program_table (runtime/descriptors.h).
 */
#pragma once
#include <sys/types.h>

#include "prof.h"

#define BACKGROUND_UNTIL_WOKEN UINT64_MAX

/* One round of work, which keeps no state in its thread. Returns the nanoseconds to sleep before the next. */
typedef uint64_t (*background_step)(void *argument);

struct background;

prof_status background_start(const char *name, background_step step, void *argument, struct background **started);

/* Cuts the sleep short, or the next one. Signal-safe. */
void background_wake(struct background *thread);

/* Waits for the step in progress, unless that is the caller, and frees. In a forked child it only frees. Accepts NULL.
 */
void background_stop(struct background *thread);

/* Whether the caller is one of these threads. */
bool background_is_caller(void);

/* Whether it is the relay, for which another of them may be waiting with any lock held. */
bool background_is_relay(void);

/* For a step that may take long, to poll: someone is waiting for it to return. It runs again unless it was stopped. */
bool background_should_yield(void);

/* 0, or that of a thread that has ended, while it is parked. Signal-safe. */
pid_t background_tid(const struct background *thread);

/* Whether `tid` is one of ours. */
bool background_owns(pid_t tid);

/* CPU time of our threads so far, those that have ended too. */
uint64_t background_cpu_ns(void);

/*
 * Parking ends our threads, unless a step is stuck. Unparking starts them again from the calling thread, with
 * its credentials and namespaces. Unpark only if parking returned true. Both keep errno.
 */
bool background_park(void);
void background_unpark(void);

/*
 * Spares a brief process the cost of threads: those started from now on are only created when the deferral ends.
 * Does nothing where it could not be ended from a signal handler.
 */
void background_defer(void);
bool background_is_deferred(void);

/* In a signal handler, only at a safe point (process/safe_point.h). Keeps errno. */
void background_end_deferral(void);

/* For the handler of a signal that comes again and again, with its ucontext_t. */
void background_end_deferral_if_due(const void *context);
