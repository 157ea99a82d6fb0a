/* Waits for locks, from their beginning to their end. Each function here keeps errno. */
#pragma once
#include "collectors/locks/recording.h"
#include "runtime/event_ring.h"

struct wait {
    _Atomic uint64_t since; /* 0 if there is none; see waits.c */
    _Atomic(struct stack_entry *) entry;
    _Atomic uint64_t generation;
    _Atomic code_id name;
    _Atomic(struct contention *) contention; /* NULL if its holder will not be known */
    _Atomic uint64_t shown_ticks;            /* the timeline has it up to here */
    uint64_t began_ns;
};

/* NULL if this thread is not being recorded. `spare` is used when too many threads wait at once. */
struct wait *wait_begin(struct wait *spare, const void *lock);

enum wait_outcome {
    WAIT_REFUSED,
    WAIT_TIMED_OUT,
    WAIT_GOT_LOCK,
};

void wait_end(struct wait *wait, enum wait_outcome outcome);

/* The thread is about to wait in a way that may or may not be for a lock. */
void wait_on_bare_futex(void);

/*
 * Records what the waits in progress have come to, so that those that outlast a recording are in it. With a timeline,
 * they are passed to `show`; if that is NULL they are written to the ring, and what is left of each is a new event.
 */
typedef void wait_visitor(void *argument, struct ring_event event, const struct stack_entry *holder);
void waits_settle(struct locks_recording *resumed, wait_visitor *show, void *argument);

/* Moves the waits in progress to the new table. The old one must still exist. */
void waits_carry_over(struct locks_recording *recording, uint64_t ended_generation);

/* In a forked child, where the waiters don't exist. */
void waits_forget(void);
