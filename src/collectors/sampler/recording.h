/* What the sampler gathers for one session, and how densely. Signal-safe. */
#pragma once
#include "collectors/collector.h"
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
};

enum totals_value {
    TOTAL_CPU_NS,
    TOTAL_WALL_NS,
    TOTAL_RUNNABLE_NS, /* the weight of the wall sampler's samples that did not find the thread blocked */
    TOTAL_SPANS,       /* unbroken spans of recording, and SPAN_MASKED for each sign of a blocked signal */
};
#define SPAN_MASKED (UINT64_C(1) << 40)

/* Things that went less well than they might, each a note in the profile. */
enum sampler_trouble {
    TROUBLE_FEW_DESCRIPTORS = 1,
    TROUBLE_EVENT_REFUSED = 2,
    TROUBLE_EVENT_CLOSED = 4,
    TROUBLE_NO_TIMER = 8,
    TROUBLE_NO_THREAD_LIST = 16,
    TROUBLE_WAITS_HIDDEN = 32,
    TROUBLE_SMALL_STACKS = 1 << 16,
    TROUBLE_PROCESS_TIMER = 1 << 17,
};

struct recording {
    const struct collector_settings *settings;
    const struct engine *engine;
    char *engine_reason;
    int signal;
    unsigned adaptive_share;
    _Atomic(struct stack_table *) table;
    _Atomic uint64_t sampled_ns; /* the weight of all CPU samples so far */
    atomic_uint troubles;

    /* Under the registry's lock. */
    bool has_run;
    bool needs_wall_sampler;
    pid_t only_tid; /* for threads=current */
    uint64_t wall_sampled_ns;
    uint64_t process_since_ns;
    int64_t unseen_cpu_ns; /* what the process used beyond the threads that we know */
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

static inline uint64_t minus_or_zero(uint64_t from, uint64_t amount)
{
    return from > amount ? from - amount : 0;
}
