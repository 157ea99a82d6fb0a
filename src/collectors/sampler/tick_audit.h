/*
 * Decides, for a thread on timers, whether its ticks can be trusted. A perf event is always right, but costs more for
 * each sample, and about a microsecond for each context switch. So a thread has one only for an audit now and then,
 * and for as long as it is in lockstep. Its own handler asks for the event, and remote_events.c provides it.
 */
#pragma once
#include <stdatomic.h>

#include "collectors/sampler/lockstep.h"

enum event_need {
    EVENT_NOT_NEEDED,
    EVENT_FOR_AUDIT,
    EVENT_FOR_LOCKSTEP,
};

struct tick_audit {
    _Atomic(enum event_need) need;
    atomic_bool ticks_show_lockstep;

    /* The handler's own. */
    uint32_t ticks_until_audit;
    uint32_t ticks_after_audit; /* should the next one find nothing */
    struct {
        uint64_t wall_ns, ticked_ns, cpu_ns, sleeps;
    } at_first_tick;
    struct tick_history history;
    struct stack_sketch on_ticks, on_overflows;
};

struct sampled_thread;
struct sample;
struct stack_entry;

/* All are signal-safe. */
void tick_audit_reset(struct tick_audit *audit);

/* Whether the audit needs the stack of a tick that is no sample. */
bool tick_audit_wants_stack(const struct sampled_thread *thread);

/* In the handler, for each signal. `stack` is NULL if none was taken. True if the need for an event has changed. */
bool tick_audit_observe(struct sampled_thread *thread, const struct sample *sample, const struct stack_entry *stack);
