/* Whose turn it is: the session that has the flag, and a fixture's that has stepped aside for it. */
#pragma once
#include "session/session.h"

/* On success the caller has both the flag and the lock. The others here need the lock. */
prof_status turn_claim(enum session_owner owner);

/* Each is NULL if there is none. The time that a session has spent aside is brought up to date. */
struct session *turn_running(void);
struct session *turn_aside(void);

/* Lets go of the flag, and of a session that will not run again. `session` may be NULL. */
void turn_release(struct session *session);

/* Ends the pass that runs, and releases. */
prof_status turn_end(struct session *session, enum pass_ending ending, prof_profile **result);

/* Drops the lock, and then tells the listener of control_on_release if the flag is free. */
void turn_unlock(void);

void turn_after_fork(void);
