/* A source of samples, nearly always as signals that interrupt a thread as it uses the CPU. */
#pragma once
#include <signal.h>

#include "collectors/sampler/recording.h"
#include "collectors/sampler/sampled_thread.h"

/* What one signal stands for. A weight of 0 is no sample. */
struct sample {
    uint64_t weight_ns;
    enum sample_kind kind;
    bool on_tick;
    bool was_masked; /* the signal came late, because the thread had it blocked */
    unsigned troubles;
};

struct engine {
    const char *name;
    prof_engine id;
    bool is_dense;  /* it samples between the kernel's ticks too */
    bool is_silent; /* it sends no signal, and leaves every thread to remote_events.h */

    /* Whether it works in this process. A failure's message gives the cause and the cure. */
    prof_status (*check)(void);

    /* Creates a thread's kernel objects, stopped. Returns the troubles that it met. */
    unsigned (*attach)(struct sampled_thread *thread);
    void (*detach)(struct sampled_thread *thread);

    /* The rest are signal-safe. `arm` starts at a random point of the interval; again, it starts afresh. */
    void (*arm)(struct sampled_thread *thread, uint64_t interval_ns);
    void (*disarm)(struct sampled_thread *thread);

    /* On the thread itself, for each signal. It also moves the thread towards `interval_ns`, unless that is 0. */
    struct sample (*take)(struct sampled_thread *thread, const siginfo_t *signal, uint64_t interval_ns);
};

/* What every thread is attached to, and the signal that it sends. They change only while no thread is attached. */
extern _Atomic(const struct engine *) current_engine;
extern atomic_int sampling_signal;

/* The kernel's tick. */
extern _Atomic uint64_t tick_ns;

/*
 * An interval changes every so many samples, to within a fifth of the one wanted, so that periodic work can't stay in
 * step with it. A change for each sample would cost as much again as the sample.
 */
#define SAMPLES_BETWEEN_JITTERS 16

static inline bool needs_new_interval(struct sampled_thread *thread, uint64_t wanted_ns)
{
    uint64_t interval = thread->interval_ns;
    return wanted_ns != 0 && (++thread->samples_at_interval >= SAMPLES_BETWEEN_JITTERS ||
                              wanted_ns > interval * 3 / 2 || wanted_ns < interval * 2 / 3);
}

static inline uint64_t choose_new_interval(struct sampled_thread *thread, uint64_t wanted_ns)
{
    uint64_t interval = wanted_ns * 4 / 5 + thread_random_below(thread, wanted_ns * 2 / 5);
    thread->interval_ns = interval;
    thread->samples_at_interval = 0;
    return interval;
}

static inline bool signal_reaches(const struct sampled_thread *thread)
{
    return !thread->is_unreachable && !current_engine->is_silent;
}

static inline uint64_t remote_event_weight(struct remote_event *remote)
{
    remote->samples++;
    return remote->interval_ns + atomic_exchange(&remote->carried_ns, 0);
}

/* A thread that was preempted goes on where it was, so its next sample is the best guess at where it queued. */
static inline void add_cpu_sample(struct recording *recording, struct sampled_thread *thread, struct stack_entry *entry,
                                  uint64_t weight_ns)
{
    add_sample(entry, weight_ns);
    if (thread->queued_ns > 0)
        entry->values[VALUE_QUEUED_NS] += atomic_exchange(&thread->queued_ns, 0);
    thread->span_weight_ns += weight_ns;
    recording->sampled_ns += weight_ns;
}

static inline void add_cpu_event(struct recording *recording, struct sampled_thread *thread, uint32_t source,
                                 const struct stack_entry *entry, uint64_t weight_ns, uint64_t ago_ns)
{
    if (!recording->timeline || entry->frames[0] == CODE_OVERHEAD)
        return;
    add_event(recording, source, entry, STATE_RUNNING, weight_ns, ago_ns);
    thread->last_entry = entry;
    thread->last_source = source;
}
