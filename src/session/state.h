/*
 * The running flag, which says whose session runs, and the lock that guards every session.
 *
 *                state_claim                state_assign
 *       FREE  --------------->  STARTING  --------------->  RUNNING  (resumed or paused)
 *        ^                       |    ^                      |    |
 *        |     state_release     |    |     state_claim      |    |
 *        +-----------------------+    +----------------------+    |
 *        |   (the start failed)         (the session yields,      |
 *        |                               and is SUSPENDED)        |
 *        +--------------------------------------------------------+
 *                              state_end_pass
 *
 * While a session is suspended, both arrows to FREE lead to RUNNING instead, with that session.
 *
 * The flag is taken first, and with no lock, so a start that is refused never waits for a write. Locks are taken in
 * this order, and a thread that holds one never waits for a writer thread (process/writer.h):
 *
 *     an owner's writer lock  ->  this lock  ->  the app's output lock  ->  the upload queue's  ->  the rotation's
 *                                            ->  a collector's own locks
 *
 * The lock of the background threads comes after all of these.
 */
#pragma once
#include "session/session.h"

/* ---- With no lock ---- */

bool state_is_free(void);

/* On success the caller has both the flag and the lock. */
prof_status state_claim(const struct session_owner *owner);

/* Whether the caller is the profiler's logger, or a signal handler that has interrupted it. Then locking fails. */
bool state_is_reentered(void);

prof_status state_lock(void);
bool state_lock_within(uint64_t limit_ns);

/* In a forked child: everything is free. Returns whether a thread had the lock. */
bool state_after_fork(void);

/* ---- With the lock ---- */

void state_unlock(void);

/* Also tells an owner that waits for the flag, if that is free. */
void state_unlock_and_notify(void);

/* Each is NULL if there is none. The time that a session has been suspended is brought up to date. */
struct session *state_running(void);
struct session *state_suspended(void);

void state_assign(struct session *session);

/* Lets go of the flag, and frees a session that will not run again. `session` may be NULL. */
void state_release(struct session *session);

prof_status state_end_pass(struct session *session, enum pass_ending ending, prof_profile **result);

/* Whether sessions that had the flag may now be freed: a thread that is being refused reads its holder. */
bool state_wait_for_readers(void);
