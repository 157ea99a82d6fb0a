/* The sampler's record of one thread. Records live in one array that is never freed, so handlers may search it. */
#pragma once
#include "runtime/random.h"
#include "runtime/thread.h"

#define NO_DESCRIPTOR (-1)
#define NO_TIMER (-1)

struct sampled_thread {
    /* The thread's handler shares these with whoever holds the roster's lock. A race costs one sample's weight. */
    _Atomic pid_t tid; /* 0 if the record is free */
    _Atomic uint32_t identity;
    atomic_bool attached;
    atomic_bool armed;
    atomic_bool recorded; /* it is part of the recording that is resumed */
    atomic_bool awaits_first_sample;
    atomic_uint idle_signals;
    atomic_uint samples_at_period;
    _Atomic uint64_t period_ns;
    _Atomic uint64_t random;
    _Atomic uint64_t stretch_weight_ns; /* stands in for its clock, should it end unannounced */

    atomic_int timer;
    _Atomic uint64_t last_ticked_ns; /* its two tick clocks at the last timer signal */
    _Atomic uint64_t last_user_ns;

    atomic_int event;
    atomic_uint event_budget;
    _Atomic uint64_t event_id;
    _Atomic uint64_t event_silence_ns; /* user time since the event last fired */
    _Atomic uint64_t event_not_before_ns;

    /* Under the roster's lock. */
    bool was_attached;
    uint64_t cpu_since_ns;
    uint64_t wall_since_ns;
    const struct thread_state *state; /* NULL unless we will hear of its end */
    struct {
        struct stack_entry *entry;
        unsigned table_number;
        uint64_t cpu_ns;
    } last_visit;
};

#define MAX_SAMPLED_THREADS 65536

extern struct sampled_thread *sampled_threads;
extern atomic_size_t sampled_thread_limit; /* no record from here on is in use */

#define FOR_EACH_SAMPLED_THREAD(thread)                                                                         \
    for (struct sampled_thread * (thread) = sampled_threads; (thread) < sampled_threads + sampled_thread_limit; \
         (thread)++)                                                                                            \
        if ((thread)->tid != 0)

/* Both are signal-safe, and give NULL for a thread without a record. */
struct sampled_thread *sampled_thread_find(pid_t tid);
struct sampled_thread *sampled_thread_own(void);

/* gettid, remembered. A forked child must forget it. */
pid_t own_tid(void);
void forget_own_tid(void);

static inline uint64_t thread_random_below(struct sampled_thread *thread, uint64_t bound)
{
    uint64_t state = thread->random;
    uint64_t value = random_below(&state, bound);
    thread->random = state;
    return value;
}
