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

/*
 * An interval that matches a loop's period sees only one point of it, so none may last long. The thread's handler asks
 * for the next event, since rounds are too rare for that. The shortest life bounds the cost at dense rates.
 */
#define SAMPLES_OF_AN_EVENT 8
#define SHORTEST_EVENT_LIFE_NS (40 * NS_PER_MS)

static inline bool remote_event_is_spent(const struct remote_event *remote)
{
    return remote->sends_signal && remote->samples >= SAMPLES_OF_AN_EVENT &&
           remote->samples * remote->interval_ns >= SHORTEST_EVENT_LIFE_NS;
}

/* After a resume. It costs nothing unless that thread had gone to rest. */
void remote_events_resume(void);

/* With the registry's lock held. */
void remote_event_close(struct sampled_thread *thread);
