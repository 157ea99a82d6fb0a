/* A source of signals that interrupt a thread as it uses the CPU. */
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
    bool is_dense; /* it samples between the kernel's ticks too */

    /* Whether it works in this process. A failure's message gives the cause and the cure. */
    prof_status (*check)(void);

    /* Creates a thread's kernel objects, stopped. Returns the troubles that it met. */
    unsigned (*attach)(struct sampled_thread *thread);
    void (*detach)(struct sampled_thread *thread);

    /* The rest are signal-safe. `arm` starts at a random point of the period; again, it starts afresh. */
    void (*arm)(struct sampled_thread *thread, uint64_t period_ns);
    void (*disarm)(struct sampled_thread *thread);

    /* On the thread itself, for each signal. It also moves the thread towards `period_ns`, unless that is 0. */
    struct sample (*take)(struct sampled_thread *thread, const siginfo_t *signal, uint64_t period_ns);
};

/* What every thread is attached to, and the signal that it sends. They change only while no thread is attached. */
extern _Atomic(const struct engine *) current_engine;
extern atomic_int sampling_signal;

/* The kernel's tick. */
extern _Atomic uint64_t tick_ns;

/*
 * A period changes every so many samples, to within a fifth of the one wanted, so that periodic work can't stay in
 * step with it. A change for each sample would cost as much again as the sample.
 */
#define SAMPLES_BETWEEN_JITTERS 16

static inline bool needs_new_period(struct sampled_thread *thread, uint64_t wanted_ns)
{
    uint64_t period = thread->period_ns;
    return wanted_ns != 0 && (++thread->samples_at_period >= SAMPLES_BETWEEN_JITTERS || wanted_ns > period * 3 / 2 ||
                              wanted_ns < period * 2 / 3);
}

static inline uint64_t choose_new_period(struct sampled_thread *thread, uint64_t wanted_ns)
{
    uint64_t period = wanted_ns * 4 / 5 + thread_random_below(thread, wanted_ns * 2 / 5);
    thread->period_ns = period;
    thread->samples_at_period = 0;
    return period;
}
