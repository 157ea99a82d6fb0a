/* Waits for locks, from their beginning to their end. Each function here keeps errno. */
#pragma once
#include "collectors/caller_log.h"

/* An entry's values. */
enum {
    WAITED_NS,
    WAITS
};

struct locks_recording {
    struct caller_log log;
    _Atomic uint64_t generation; /* of the table; never used twice, and 0 while it is being replaced */
    _Atomic uint64_t resumed_ns;
    atomic_bool saw_bare_futex;
};

/* Its target is the resumed recording. */
extern __attribute__((visibility("hidden"))) struct rcu_ptr locks_rcu;

struct wait {
    _Atomic uint64_t since; /* 0 if there is none; see waits.c */
    _Atomic(struct stack_entry *) entry;
    _Atomic uint64_t generation;
};

/* NULL if this thread is not being recorded. `spare` is used when too many threads wait at once. */
struct wait *wait_begin(struct wait *spare);

/* `did_wait` is false if the call was refused. */
void wait_end(struct wait *wait, bool did_wait);

/* The thread is about to wait in a way that may or may not be for a lock. */
void wait_on_bare_futex(void);

/* Records what the waits in progress have come to, so that those that outlast a recording are in it. */
void waits_settle(struct locks_recording *resumed);

/* Moves the waits in progress to the new table. The old one must still exist. */
void waits_carry_over(struct locks_recording *recording, uint64_t ended_generation);

/* In a forked child, where the waiters don't exist. */
void waits_forget(void);
