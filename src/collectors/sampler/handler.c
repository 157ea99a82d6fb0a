#include "collectors/sampler/handler.h"

#include <errno.h>

#include "collectors/sampler/perf.h"
#include "collectors/sampler/remote_events.h"
#include "collectors/sampler/signals.h"
#include "process/background.h"
#include "process/signal_mask.h"
#include "process/signal_stack.h"
#include "unwind/modules.h"
#include "unwind/unwind.h"

/*
 * Between the passes of a scope the engines run on, and their samples are dropped: that is what makes a pass shorter
 * than an interval as likely to be sampled as any other time. After this many such signals in a row, a thread rests.
 */
#define IDLE_SIGNALS_BEFORE_REST 64

struct thread_part sampler_part = {.size = sizeof(struct sampled_thread)};
struct rcu_ptr sampling_rcu;
_Atomic(const struct engine *) current_engine;
atomic_int sampling_signal;
_Atomic uint64_t tick_ns;
HOT_TLS volatile uintptr_t signal_held_by;

/* A signal that was held back arrives in our fork handler, but its time was spent in fork itself. */
static size_t count_frames_inside_fork(const code_id *frames, size_t depth)
{
    uintptr_t start, end;
    if (!signal_held_by || !unwind_function_range(signal_held_by, &start, &end))
        return 0;
    code_id first = code_at(start);
    for (size_t index = 0; index < depth; index++)
        if (frames[index] - first < end - start)
            return index;
    return 0;
}

static struct stack_entry *find_interrupted_stack(struct stack_table *table, struct stack_key key,
                                                  const ucontext_t *context)
{
    bool was_in_profiler = this_thread.profiler_depth > 1; /* the handler itself is one */
    code_id *frames = was_in_profiler ? NULL : stack_buffer_claim();
    if (!frames) {
        code_id marker = was_in_profiler ? CODE_OVERHEAD : CODE_TRUNCATED;
        return stack_table_find(table, key, &marker, 1);
    }
    size_t depth = unwind_signal(context, frames, STACK_MAX_FRAMES), inner = count_frames_inside_fork(frames, depth);
    struct stack_entry *entry = stack_table_find(table, key, frames + inner, depth - inner);
    stack_buffer_release(frames);
    return entry;
}

static void record(struct recording *recording, struct sampled_thread *thread, struct sample sample,
                   const ucontext_t *context)
{
    if (sample.troubles)
        recording->troubles |= sample.troubles;
    if (sample.was_masked)
        recording_totals(recording, thread_identity())->values[TOTAL_SPANS] |= SPAN_MASKED;
    struct stack_entry *entry = NULL;
    const uint32_t source = recording->source;
    if (sample.weight_ns > 0 || (sample.on_tick && tick_audit_wants_stack(thread))) {
        struct stack_key key = {thread_identity(), this_thread.labels, sample.kind};
        entry = find_interrupted_stack(recording->table, key, context);
    }
    if (sample.weight_ns > 0) {
        add_cpu_sample(recording, thread, entry, sample.weight_ns);
        if (sample.on_tick)
            entry->values[VALUE_TICK_SAMPLES]++;
        add_cpu_event(recording, thread, source, entry, sample.weight_ns, 0);
    }
    if (tick_audit_observe(thread, &sample, entry) || (!sample.on_tick && remote_event_is_spent(thread)))
        remote_events_wake();
}

static struct sample take(const struct engine *engine, struct sampled_thread *thread, const siginfo_t *signal,
                          uint64_t interval_ns)
{
    if (thread->remote.sends_signal)
        return perf_take_remote(thread, signal);
    struct sample sample = engine->take(thread, signal, interval_ns);
    /* A ring buffer samples it, until its reader finds that signals get through again. */
    return thread->remote.has_ring ? (struct sample){0} : sample;
}

static void rest(const struct engine *engine, struct sampled_thread *thread)
{
    thread->idle_signals = 0;
    engine->disarm(thread);
    thread->armed = false;
    /* A resume that came meanwhile took the thread for armed. */
    if (thread->recorded && !atomic_exchange(&thread->armed, true))
        engine->arm(thread, thread->interval_ns);
}

/* Slowing down starts at a random point, or else the time just after each overdue block would never be sampled. */
static struct sample take_recorded(const struct engine *engine, const struct recording *recording,
                                   struct sampled_thread *thread, const siginfo_t *signal)
{
    if (!thread->is_armed_densely)
        return take(engine, thread, signal, recording_interval(recording));
    uint64_t dense_ns = thread->dense_interval_ns;
    struct sample sample = take(engine, thread, signal, dense_ns);
    if (dense_ns == 0 && atomic_exchange(&thread->is_armed_densely, false))
        engine->arm(thread, recording_interval(recording));
    return sample;
}

static void take_sample(struct recording *recording, const siginfo_t *signal, const ucontext_t *context)
{
    struct sampled_thread *thread = sampled_thread_own();
    const struct engine *engine = current_engine;
    if (!thread || !thread->attached || engine->is_silent)
        return;
    if (thread->is_unreachable)
        thread->is_unreachable = false;
    if (recording && thread->recorded) {
        atomic_store_explicit(&thread->idle_signals, 0, memory_order_relaxed);
        record(recording, thread, take_recorded(engine, recording, thread, signal), context);
    } else if (thread->armed) {
        take(engine, thread, signal, 0);
        if (++thread->idle_signals >= IDLE_SIGNALS_BEFORE_REST)
            rest(engine, thread);
    }
}

struct delivery {
    const siginfo_t *signal;
    const ucontext_t *context;
};

static void take_delivery(void *argument)
{
    const struct delivery *delivery = argument;
    struct rcu_read read = rcu_read_lock(&sampling_rcu);
    profiler_enter(); /* what it calls may have a probe */
    take_sample(read.target, delivery->signal, delivery->context);
    profiler_leave();
    rcu_read_unlock(read);
    background_end_deferral_if_due(delivery->context);
}

void handle_sampling_signal(int number, siginfo_t *signal, void *context)
{
    int saved_errno = errno;
    if (!signal_mask_put_back(signal, context) && number == sampling_signal && sampled_thread_own())
        signal_stack_run(context, take_delivery, &(struct delivery){signal, context});
    errno = saved_errno;
}
