/* What the sampler gathers for one session, and how densely. Signal-safe. */
#pragma once
#include "collectors/collector.h"
#include "collectors/timeline.h"
#include "runtime/clock.h"
#include "runtime/rcu.h"
#include "runtime/stack_table.h"

/* The kinds of entry in a recording's table. */
enum sample_kind {
    SAMPLE_RUNNING, /* on the CPU; under the perf engine, in user mode only */
    SAMPLE_SYSTEM,  /* a tick in the kernel, which the perf engine's events can't see */
    SAMPLE_WAITING,
    THREAD_TOTALS, /* no stack: what a thread's clocks measured, to scale its samples by */
};

enum sample_value {
    VALUE_WEIGHT_NS,
    VALUE_SAMPLES,
    VALUE_TICK_SAMPLES, /* those of the samples that came on a tick, and so are as noisy as random ones */
    VALUE_SQUARED_US,   /* the sum of the squares of the weights */
    VALUE_QUEUED_NS,    /* queueing for a CPU: after being preempted here, or after waking from this wait */
};

enum totals_value {
    TOTAL_CPU_NS,
    TOTAL_WALL_NS,
    TOTAL_RUNNABLE_NS,  /* the weight of the wall sampler's samples that did not find the thread blocked */
    TOTAL_RUN_DELAY_NS, /* how much of the weight of all its samples the thread spent queueing for a CPU */
    TOTAL_SPANS,        /* unbroken spans of recording, and the flags below */
};
#define SPAN_MASKED (UINT64_C(1) << 40)   /* there was a sign that the signal was blocked */
#define SPAN_RING (UINT64_C(1) << 41)     /* the thread had a ring buffer */
#define SPAN_LOCKSTEP (UINT64_C(1) << 42) /* it had an event because it was in step with the tick */

/* Things that went less well than they might, each a note in the profile. */
enum sampler_trouble {
    TROUBLE_FEW_DESCRIPTORS = 1 << 0,
    TROUBLE_EVENT_REFUSED = 1 << 1,
    TROUBLE_EVENT_CLOSED = 1 << 2,
    TROUBLE_NO_TIMER = 1 << 3,
    TROUBLE_NO_THREAD_LIST = 1 << 4,
    TROUBLE_WAITS_HIDDEN = 1 << 5,
    TROUBLE_RING_NO_MEMORY = 1 << 6,
    TROUBLE_RING_FULL = 1 << 7,
    TROUBLE_RING_USER_ONLY = 1 << 8,
    TROUBLE_RING_CUT_STACKS = 1 << 9,
    TROUBLE_RING_NO_LABELS = 1 << 10,
    TROUBLE_SMALL_STACKS = 1 << 11,
    TROUBLE_PROCESS_TIMER = 1 << 12,
};

struct recording {
    const struct collector_settings *settings;
    const struct engine *engine;
    char *engine_reason;
    int signal;           /* 0 if the engine sends none */
    bool may_open_events; /* the user has not named an engine that does without them */
    unsigned adaptive_share;
    _Atomic(struct stack_table *) table;
    struct timeline_recording *timeline; /* or NULL */
    _Atomic uint32_t source;             /* of the table's events. It changes after the table, so read it before. */
    _Atomic uint64_t sampled_ns;         /* the weight of all CPU samples so far */
    atomic_uint troubles;

    /* Under the registry's lock. */
    bool has_run;
    bool needs_wall_sampler;
    bool uses_remote_events;
    bool lacks_rings;   /* a thread that signals can't reach has been met since the last resume */
    bool has_run_delay; /* /proc has given it for some thread */
    pid_t only_tid;     /* for threads=current */
    uint64_t wall_sampled_ns;
    uint64_t first_ticks; /* when it was opened, if it has a timeline */
    uint64_t process_since_ns;
    int64_t unseen_cpu_ns;    /* what the process used beyond the threads that we know */
    uint64_t lockstep_cpu_ns; /* of threads that were in step with the tick, and had nothing else */
    unsigned table_number;
};

/* Its target is the recording that is resumed, if any. Handlers pass through it even when there is none. */
extern struct rcu_ptr sampling_rcu;

/*
 * The adaptive interval is a fixed share of the time recorded so far, so that no sample outweighs that share, and the
 * number of samples grows only with the logarithm of the time until the slowest rate is reached.
 */
#define ADAPTIVE_SHARE 200
#define ADAPTIVE_SHARE_ON_TICKS 400 /* timers have no dense start to build on, so they back off later */
#define DENSEST_INTERVAL_NS (250 * NS_PER_US)
#define SPARSEST_INTERVAL_NS (10 * NS_PER_MS)

/* Any faster, and a thread would do little but take samples. */
#define SHORTEST_INTERVAL_NS (50 * NS_PER_US)

static inline uint64_t interval_after(const struct recording *recording, uint64_t recorded_ns)
{
    const struct collector_settings *settings = recording->settings;
    if (settings->hz > 0) {
        uint64_t interval = NS_PER_S / (uint64_t)settings->hz;
        return interval < SHORTEST_INTERVAL_NS ? SHORTEST_INTERVAL_NS : interval;
    }
    uint64_t interval = (settings->earlier_ns + recorded_ns) / recording->adaptive_share;
    return interval < DENSEST_INTERVAL_NS    ? DENSEST_INTERVAL_NS
           : interval > SPARSEST_INTERVAL_NS ? SPARSEST_INTERVAL_NS
                                             : interval;
}

static inline uint64_t recording_interval(const struct recording *recording)
{
    return interval_after(recording, recording->sampled_ns);
}

static inline struct stack_entry *recording_totals(struct recording *recording, uint32_t identity)
{
    const code_id no_frames = 0;
    return stack_table_find(recording->table, (struct stack_key){identity, 0, THREAD_TOTALS}, &no_frames, 0);
}

static inline void add_sample(struct stack_entry *entry, uint64_t weight_ns)
{
    entry->values[VALUE_WEIGHT_NS] += weight_ns;
    entry->values[VALUE_SAMPLES]++;
    entry->values[VALUE_SQUARED_US] += weight_ns / NS_PER_US * (weight_ns / NS_PER_US);
}

/* Puts time on the timeline, if there is one. It stands for the time before `ago_ns`. */
static inline void add_event(struct recording *recording, uint32_t source, const struct stack_entry *entry,
                             enum run_state state, uint64_t weight_ns, uint64_t ago_ns)
{
    if (!recording->timeline || entry->frames[0] == CODE_OVERHEAD)
        return;
    uint64_t tag =
        event_tag(source, TIMELINE_SAMPLE,
                  (struct raw_context){.thread = entry->key.thread, .labels = entry->key.labels, .state = state});
    ring_add(&recording->timeline->ring,
             (struct ring_event){ticks_now() - ticks_of_ns(ago_ns), weight_ns, (uintptr_t)entry, tag}, 0);
}

static inline uint64_t lesser(uint64_t one, uint64_t other)
{
    return one < other ? one : other;
}

static inline uint64_t greater(uint64_t one, uint64_t other)
{
    return one > other ? one : other;
}

static inline uint64_t minus_or_zero(uint64_t from, uint64_t amount)
{
    return from > amount ? from - amount : 0;
}
