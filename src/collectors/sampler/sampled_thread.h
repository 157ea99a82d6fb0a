/* The sampler's part of a thread's entry in the registry. Signal-safe. */
#pragma once
#include <unistd.h>

#include "collectors/sampler/perf_ring.h"
#include "collectors/sampler/tick_audit.h"
#include "process/thread_registry.h"
#include "runtime/random.h"

#define NO_DESCRIPTOR (-1)
#define NO_TIMER (-1)

/* See remote_events.h. A thread has at most one of the two kinds. */
struct remote_event {
    /* Shared with the thread's handler. */
    atomic_bool has_ring, sends_signal;
    atomic_uint samples;
    _Atomic uint64_t interval_ns;
    _Atomic uint64_t carried_ns; /* from the event that this one replaced, for the next sample */

    /* Under the registry's lock. */
    struct perf_ring ring;
    struct mapped_event signal_event;
    bool has_deep_stack, was_opened_deep, was_refused, misses_ticks;
    bool wants_dense_event, was_opened_dense; /* see overdue.h */
    uint64_t last_cpu_ns;
    struct {
        uint64_t cpu_ns, ticked_ns;
    } compared_from;
};

/* What the wall sampler knew of a thread after its last round. */
struct wall_view {
    uint64_t cpu_ns;
    unsigned table_number;    /* that holds `wait` */
    struct stack_entry *wait; /* the last that was seen */
    bool is_waiting;
    unsigned still_rounds; /* since it last ran */
    uint64_t presumed_ns;  /* added to `wait` only because the thread had not run since */
    uint64_t run_delay_ns, run_delay_at_ns;
    uint64_t weight_since_ns; /* of its rounds since then */
    uint64_t sleeps, preemptions, switches_at_cpu_ns;
    double wakeup_share;                /* of its recent turns in the run queue */
    uint64_t looked_at_ns, look_due_ns; /* the first is 0 unless it is sampled apart from the rounds */
    uint64_t young_at_ns, young_cpu_ns; /* when it was last seen in a block that was not yet half due */
    uint64_t unplaced_ns;               /* of queueing, too little so far for an event */
};

/* See wait_files.h. */
struct kept_file {
    int descriptor;
    dev_t device;
    ino_t inode; /* 0 if there is none */
};

struct sampled_thread {
    /* The thread's handler shares these with whoever holds the registry's lock. A race costs one sample's weight. */
    _Atomic pid_t tid; /* 0 unless the sampler has taken the thread on */
    struct thread *_Atomic entry;
    atomic_bool attached;
    atomic_bool armed;
    atomic_bool is_unreachable; /* it has our signal blocked, or is spared it; false again once one arrives */
    atomic_bool is_spared;      /* it is not armed, because a signal might overrun its stack */
    atomic_bool recorded;       /* it is part of the recording that is resumed */
    atomic_bool awaits_first_sample;
    atomic_uint idle_signals;
    atomic_uint samples_at_interval;
    _Atomic uint64_t interval_ns;
    _Atomic uint64_t random;
    _Atomic uint64_t span_weight_ns; /* stands in for its clock, should it end unannounced */

    atomic_int timer;
    _Atomic uint64_t last_ticked_ns; /* its two tick clocks at the last timer signal */
    _Atomic uint64_t last_user_ns;
    atomic_uint user_ticks_in_a_row; /* counted only beside an event */

    atomic_int event;
    atomic_uint event_budget;
    _Atomic uint64_t event_id;
    _Atomic uint64_t event_silence_ns; /* user time since the event last fired */
    _Atomic uint64_t event_not_before_ns;

    struct remote_event remote;
    struct tick_audit audit;
    _Atomic uint64_t queued_ns; /* after preemptions, for its next sample to place */

    /* Its last sample, if `last_source` is still the recording's and it has not waited since. Read that first. */
    _Atomic(const struct stack_entry *) last_entry;
    _Atomic uint32_t last_source;

    _Atomic uint64_t dense_interval_ns; /* while it has a block that is overdue, or else 0: see overdue.h */
    atomic_bool is_armed_densely;
    bool is_watched; /* the wall sampler's own: it has something to undo when the block ends */

    /* Under the registry's lock. */
    bool was_attached;
    bool is_ready; /* it has run signal_prepare_thread */
    uint64_t cpu_since_ns;
    uint64_t wall_since_ns;
    struct wall_view wall;
    struct kept_file wait_file;
};

extern struct thread_part sampler_part;

/* The first that the sampler has taken on, from this entry onwards. NULL if there is none. */
static inline struct sampled_thread *sampled_thread_from(struct thread *entry)
{
    for (; entry; entry = entry->next) {
        struct sampled_thread *thread = thread_part_of(entry, &sampler_part);
        if (thread->tid != 0)
            return thread;
    }
    return NULL;
}

#define FOR_EACH_SAMPLED_THREAD(name)                                                  \
    for (struct sampled_thread * (name) = sampled_thread_from(thread_entries); (name); \
         (name) = sampled_thread_from((name)->entry->next))

/* NULL unless the sampler has taken the calling thread on. */
static inline struct sampled_thread *sampled_thread_own(void)
{
    struct thread *entry = thread_own_if_known();
    if (!entry && thread_find(gettid()))
        entry = thread_own();
    struct sampled_thread *thread = entry ? thread_part_of(entry, &sampler_part) : NULL;
    return thread && thread->tid != 0 ? thread : NULL;
}

static inline uint64_t thread_random_below(struct sampled_thread *thread, uint64_t bound)
{
    uint64_t state = thread->random;
    uint64_t value = random_below(&state, bound);
    thread->random = state;
    return value;
}
