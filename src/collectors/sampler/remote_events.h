/*
 * Perf events that a thread of ours opens for the program's threads, where the engine alone would fail them:
 * - A thread that our signal can't reach gets a ring buffer.
 * - A thread on timers gets an event that sends it the signal, while tick_audit.h or overdue.h asks for one.
 *
 * None holds a descriptor. So an event's interval can't be changed, and it is replaced instead.
 */
#pragma once
#include "collectors/sampler/engine.h"

/* One thread serves every recording that has asked for it. The session calls these one at a time. */
prof_status remote_events_acquire(void);
void remote_events_release(void);

/* Has that thread look at the program's threads now. Signal-safe. */
void remote_events_wake(void);

/* After a resume. It costs nothing unless that thread had gone to rest. */
void remote_events_resume(void);

/* With the registry's lock held. */
void remote_event_close(struct sampled_thread *thread);
