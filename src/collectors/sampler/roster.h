/*
 * Keeps a record of every thread while any recording is open, attaches the engine to them, and books their clocks
 * to the recording that is resumed. All functions but the first four want the lock held.
 */
#pragma once
#include "collectors/sampler/engine.h"

/* Once for each recording. `*sees_new_threads` is false if they can only be found by roster_find_threads. */
prof_status roster_open(bool *sees_new_threads);

/* Lets the watcher read the caller's labels, even if the thread is older than the session. Cheap when repeated. */
void roster_introduce_thread(void);

void roster_lock(void);
void roster_unlock(void);

/* After the last close, no timer or descriptor is left. */
void roster_close(void);

void roster_resume(struct recording *recording, bool new_pass);
void roster_pause(struct recording *recording);

/* Books the time up to now, and goes on. */
void roster_settle(struct recording *recording);

/* Looks in /proc for threads that began unannounced, unless it did so a moment ago. */
void roster_find_threads(struct recording *recording);

/* For a thread that has turned out to have ended. */
void roster_drop(struct sampled_thread *thread);
