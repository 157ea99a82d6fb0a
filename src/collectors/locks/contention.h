/*
 * Who made others wait. A lock has a record while it has waiters, in which their waiting accrues. A holder takes what
 * has accrued as it lets go, at a cost that does not depend on how many wait. The time from then until a waiter has
 * woken and has the lock is that holder's too. Each function here keeps errno.
 */
#pragma once
#include "collectors/locks/recording.h"

struct contention;

#define MOST_CONTENDERS 1024
#define CONTENTION_BITS 9

/* How many records there are for the locks that share each hash, so that a release needs only one load. */
extern __attribute__((visibility("hidden"))) _Atomic uint8_t contention_filter[1 << CONTENTION_BITS];

static inline __attribute__((always_inline)) size_t contention_hash(const void *lock)
{
    return (uintptr_t)lock * UINT64_C(0x9e3779b97f4a7c15) >> (64 - CONTENTION_BITS);
}

static inline __attribute__((always_inline)) bool may_be_contended(const void *lock)
{
    return __builtin_expect(atomic_load_explicit(&contention_filter[contention_hash(lock)], memory_order_relaxed), 0);
}

/* For at most MOST_CONTENDERS threads at once. NULL if too many locks are contended. */
struct contention *contention_join(struct locks_recording *recording, const void *lock, code_id name, uint64_t now_ns);

/* Whether this recording's holders are charged for the waiting in the record, which may be NULL. */
bool contention_is_charged(const struct contention *contention, const struct locks_recording *recording);

/* For a waiter, before it leaves: who held the lock for longest since `from_ns`. NULL if nobody was seen to let go. */
struct stack_entry *contention_main_holder(struct contention *contention, const struct locks_recording *recording,
                                           uint64_t from_ns);

/* `recording` is the resumed one, or NULL. A waiter that gives up leaves its time for the holder's release. */
void contention_leave(struct contention *contention, struct locks_recording *recording, uint64_t now_ns, bool has_lock);

/* Just before the program releases a lock. */
void contention_release(const void *lock);

/* Charges what has accrued to CODE_STILL_HELD; or else drops it, since it accrued during a pause. */
void contentions_settle(struct locks_recording *recording, uint64_t now_ns, bool charges);

/* In a forked child, where the waiters don't exist. */
void contentions_forget(void);
