#include "collectors/sampler/attachment.h"

#include <sys/single_threaded.h>

#include "base/error.h"
#include "base/fork.h"
#include "collectors/sampler/itimer.h"
#include "collectors/sampler/perf_setup.h"
#include "collectors/sampler/remote_events.h"
#include "collectors/sampler/signals.h"
#include "collectors/sampler/thread_clock.h"
#include "collectors/sampler/wait_files.h"
#include "process/background.h"
#include "process/signal_stack.h"
#include "process/thread_events.h"

#define TIME_BETWEEN_SEARCHES_NS (20 * NS_PER_MS)

static atomic_uint open_recordings;
static uint64_t next_search_ns;
static uint64_t earlier_threads_cpu_ns; /* of those that ended before an exec or a fork made the process single */

/* ---- Records ---- */

/* Accepts NULL. */
static struct sampled_thread *add_thread(struct thread *entry)
{
    struct sampled_thread *thread = entry ? thread_part_of(entry, &sampler_part) : NULL;
    if (!thread || thread->tid != 0)
        return thread;
    thread->entry = entry;
    thread->timer = NO_TIMER;
    thread->event = NO_DESCRIPTOR;
    thread->random = mix_bits(clock_ns(CLOCK_MONOTONIC)) + (uint64_t)entry->tid;
    thread->remote = (struct remote_event){0};
    thread->wall = (struct wall_view){0};
    thread->queued_ns = thread->dense_interval_ns = 0;
    thread->last_source = 0;
    thread->is_armed_densely = false;
    tick_audit_reset(&thread->audit);
    thread->is_ready = false;
    bool is_other = entry->owner != thread_self();
    thread->is_spared = is_other && signal_stack_may_be_small(entry);
    thread->is_unreachable = thread->is_spared || (is_other && signal_is_masked_in(entry->tid));
    thread->tid = entry->tid;
    return thread;
}

/* Only after the first resume, which chooses the signal. */
static struct sampled_thread *add_caller(void)
{
    struct sampled_thread *thread = add_thread(thread_own());
    if (thread && !thread->is_ready) {
        thread->is_ready = true;
        thread->is_unreachable = thread->is_spared = !signal_prepare_thread();
    }
    return thread;
}

static void free_record(struct sampled_thread *thread)
{
    wait_file_close(thread);
    thread->attached = thread->armed = thread->recorded = false;
    thread->tid = 0;
}

/* Its handler can't be running: it is the caller, or it has ended. */
static void remove_thread(struct sampled_thread *thread)
{
    if (atomic_exchange(&thread->attached, false))
        current_engine->detach(thread);
    remote_event_close(thread);
    free_record(thread);
}

static void detach_all(void)
{
    size_t attached = 0;
    FOR_EACH_SAMPLED_THREAD(thread) {
        thread->was_attached = atomic_exchange(&thread->attached, false);
        attached += thread->was_attached;
    }
    /* A handler that is under way still uses its descriptor, whose number the program might get next. */
    if (attached > 0)
        rcu_synchronize(&sampling_rcu);
    FOR_EACH_SAMPLED_THREAD(thread) {
        if (thread->was_attached)
            current_engine->detach(thread);
        remote_event_close(thread);
        thread->armed = false;
    }
}

/* ---- Recording a thread ---- */

static void record_thread(struct recording *recording, struct sampled_thread *thread)
{
    thread_identity_of(thread->entry); /* while its name can still be read */
    if (!thread_clock_start(recording, thread))
        remove_thread(thread);
    else if (!signal_reaches(thread) && !thread->remote.has_ring)
        recording->lacks_rings = true;
}

void attachment_drop(struct sampled_thread *thread)
{
    if (thread->recorded)
        thread_clock_account(sampling_rcu.target, thread);
    remove_thread(thread);
}

static bool wants_all_threads(const struct recording *recording)
{
    return recording && recording->settings->threads == PROF_THREADS_ALL;
}

/* The program's CPU time, threads that we don't know included. */
static uint64_t process_cpu_time(void)
{
    const struct sampled_thread *own = __libc_single_threaded ? sampled_thread_own() : NULL;
    if (own)
        return earlier_threads_cpu_ns + own->cpu_since_ns; /* just read; this saves a system call */
    return clock_ns(CLOCK_PROCESS_CPUTIME_ID) - background_cpu_ns();
}

void attachment_settle(struct recording *recording)
{
    FOR_EACH_SAMPLED_THREAD(thread) {
        if (thread->recorded && !thread_clock_account(recording, thread))
            remove_thread(thread);
    }
    if (wants_all_threads(recording)) {
        uint64_t now = process_cpu_time();
        recording->unseen_cpu_ns += (int64_t)(now - recording->process_since_ns);
        recording->process_since_ns = now;
    }
}

/* ---- Finding threads ---- */

void attachment_find_threads(struct recording *recording)
{
    if (__libc_single_threaded || !wants_all_threads(recording))
        return;
    uint64_t began = clock_ns(CLOCK_MONOTONIC);
    if (recording->has_run && began < next_search_ns)
        return;
    if (!thread_registry_scan())
        recording->troubles |= TROUBLE_NO_THREAD_LIST;
    next_search_ns = clock_ns(CLOCK_MONOTONIC) + TIME_BETWEEN_SEARCHES_NS;
    FOR_EACH_THREAD(entry) {
        struct sampled_thread *thread = thread_part_of(entry, &sampler_part);
        if (thread->tid == 0 && background_owns(entry->tid)) /* a probe has given it an entry */
            continue;
        add_thread(entry);
        if (!thread->recorded && sampling_rcu.target == recording)
            record_thread(recording, thread);
    }
}

static void add_own_thread(bool is_new)
{
    if (open_recordings == 0)
        return;
    thread_registry_lock();
    struct sampled_thread *thread = current_engine ? add_caller() : NULL;
    struct recording *recording = sampling_rcu.target;
    if (thread && thread->recorded && !thread->armed) /* it was spared until now */
        thread_clock_account(recording, thread);
    if (thread && (thread->recorded ? !thread->armed : wants_all_threads(recording))) {
        record_thread(recording, thread);
        if (is_new)
            recording->unseen_cpu_ns -= (int64_t)thread->cpu_since_ns; /* mostly our own setting up */
        if (!signal_reaches(thread))
            remote_events_wake();
    }
    thread_registry_unlock();
}

static void on_thread_started(void)
{
    add_own_thread(true);
}

static void on_thread_adopted(void)
{
    add_own_thread(false);
}

static void on_thread_removed(struct thread *entry)
{
    struct sampled_thread *thread = thread_part_of(entry, &sampler_part);
    if (thread->tid == 0)
        return;
    struct recording *recording = thread->recorded && entry->owner == thread_self() ? sampling_rcu.target : NULL;
    if (recording && signal_is_masked())
        recording_totals(recording, entry->identity)->values[TOTAL_SPANS] |= SPAN_MASKED;
    attachment_drop(thread);
    if (recording) /* our own clearing up */
        recording->unseen_cpu_ns -= (int64_t)minus_or_zero(clock_ns(CLOCK_THREAD_CPUTIME_ID), thread->cpu_since_ns);
}

/* ---- Recordings ---- */

static void use_engine_of(const struct recording *recording)
{
    if (current_engine == recording->engine && sampling_signal == recording->signal)
        return;
    detach_all();
    current_engine = recording->engine;
    signal_use(recording->signal);
    FOR_EACH_SAMPLED_THREAD(thread)
        thread->is_ready = false;
}

void attachment_resume(struct recording *recording, bool new_pass)
{
    use_engine_of(recording);
    struct sampled_thread *own = background_is_caller() ? NULL : add_caller();
    if (new_pass)
        recording->only_tid = own ? own->tid : 0;
    attachment_find_threads(recording);

    sampling_rcu.target = recording;
    bool all = wants_all_threads(recording);
    FOR_EACH_SAMPLED_THREAD(thread) {
        if (thread != own && (all || thread->tid == recording->only_tid))
            record_thread(recording, thread);
    }
    /* The caller goes last, so that its span does not hold the work on the others. */
    if (own && (all || own->tid == recording->only_tid))
        record_thread(recording, own);
    if (all)
        recording->process_since_ns = process_cpu_time();
    recording->has_run = true;
}

void attachment_pause(struct recording *recording)
{
    sampling_rcu.target = NULL;
    attachment_settle(recording);
    FOR_EACH_SAMPLED_THREAD(thread)
        thread->recorded = false;
}

void attachment_close(void)
{
    if (--open_recordings > 0)
        return;
    detach_all();
    FOR_EACH_SAMPLED_THREAD(thread)
        free_record(thread);
    current_engine = NULL;
    signal_end_use();
}

/* ---- The process ---- */

static void before_fork(void)
{
    signal_hold_for_fork(open_recordings > 0);
}

/* The child has no timer, and only shares the parent's events. */
static void after_fork_in_child(void)
{
    rcu_after_fork(&sampling_rcu);
    FOR_EACH_SAMPLED_THREAD(thread) {
        perf_close_event(thread);
        free_record(thread);
    }
    open_recordings = 0;
    itimer_after_fork();
    current_engine = NULL;
    signal_release_in_child();
}

prof_status attachment_open(bool *sees_new_threads)
{
    static const struct thread_listener listener = {.started = on_thread_started, .adopted = on_thread_adopted};
    static const struct fork_handlers handlers = {
        .before = before_fork, .in_parent = signal_release_in_parent, .in_child = after_fork_in_child};
    signal_stack_prepare();
    thread_part_reserve(&sampler_part, on_thread_removed);
    if (!fork_listen(&handlers))
        return fail_no_memory();
    signal_stack_look_for_coroutines();
    *sees_new_threads = thread_events_listen(&listener);
    thread_registry_lock();
    if (__libc_single_threaded) {
        uint64_t process = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
        earlier_threads_cpu_ns = minus_or_zero(process, clock_ns(CLOCK_THREAD_CPUTIME_ID));
    }
    open_recordings++;
    thread_registry_unlock();
    return PROF_OK;
}
