/*
 * While any recording is open, takes on the registry's threads, attaches the engine to them, and books their clocks
 * to the recording that is resumed. All functions but the first want the registry's lock held.
 */
#pragma once
#include "collectors/sampler/engine.h"

/* Once for each recording. `*sees_new_threads` is false if they can only be found by attachment_find_threads. */
prof_status attachment_open(bool *sees_new_threads);

/* After the last close, no timer or descriptor is left. */
void attachment_close(void);

void attachment_resume(struct recording *recording, bool new_pass);
void attachment_pause(struct recording *recording);

/* Books the time up to now, and goes on. */
void attachment_settle(struct recording *recording);

/* Looks in /proc for threads that began unannounced, unless it did so a moment ago. */
void attachment_find_threads(struct recording *recording);

/* For a thread that has turned out to have ended. */
void attachment_drop(struct sampled_thread *thread);
