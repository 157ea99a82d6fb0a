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
 * An interval that matches a loop's period sees only one point of it, so none may last for more than a small share of
 * the thread's time. Its handler asks for the next event, since rounds are too rare for that. The shortest life bounds
 * the cost at dense rates.
 */
#define EVENT_LIFE_SHARE 32
#define SHORTEST_EVENT_LIFE_NS (40 * NS_PER_MS)
#define LONGEST_EVENT_LIFE_NS (500 * NS_PER_MS)
#define FEWEST_SAMPLES_OF_AN_EVENT 8

static inline bool remote_event_is_spent(const struct sampled_thread *thread)
{
    const struct remote_event *remote = &thread->remote;
    uint64_t life_ns = greater(thread->span_weight_ns / EVENT_LIFE_SHARE, SHORTEST_EVENT_LIFE_NS);
    return remote->sends_signal && remote->samples >= FEWEST_SAMPLES_OF_AN_EVENT &&
           remote->samples * remote->interval_ns >= lesser(life_ns, LONGEST_EVENT_LIFE_NS);
}

/* After a resume. It costs nothing unless that thread had gone to rest. */
void remote_events_resume(void);

/* With the registry's lock held. */
void remote_event_close(struct sampled_thread *thread);
