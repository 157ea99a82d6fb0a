#include "collectors/sampler/roster.h"

#include <dirent.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/single_threaded.h>

#include "base/error.h"
#include "base/fork.h"
#include "collectors/sampler/itimer.h"
#include "collectors/sampler/perf_setup.h"
#include "collectors/sampler/signals.h"
#include "collectors/sampler/thread_clock.h"
#include "process/background.h"
#include "process/signal_guard.h"
#include "process/thread_events.h"

#define TIME_BETWEEN_SEARCHES_NS (20 * NS_PER_MS)

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int holder_cancel_state;
static atomic_uint open_recordings;
static atomic_uint openings;
static uint64_t next_search_ns;
static uint64_t earlier_threads_cpu_ns; /* of those that ended before an exec or a fork made the process single */

/* The program's threads hold it across close, where a pending cancellation would leave it locked. */
void roster_lock(void)
{
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    pthread_mutex_lock(&lock);
    holder_cancel_state = cancel_state;
}

void roster_unlock(void)
{
    int cancel_state = holder_cancel_state;
    pthread_mutex_unlock(&lock);
    pthread_setcancelstate(cancel_state, NULL);
}

/* ---- Records ---- */

static struct sampled_thread *add_thread(pid_t tid, uint32_t identity)
{
    struct sampled_thread *thread = sampled_thread_find(0);
    if (!thread && sampled_thread_limit == MAX_SAMPLED_THREADS)
        return NULL;
    thread = thread ? thread : &sampled_threads[sampled_thread_limit++];
    thread->identity = identity;
    thread->timer = NO_TIMER;
    thread->event = NO_DESCRIPTOR;
    thread->random = mix_bits(clock_ns(CLOCK_MONOTONIC)) + (uint64_t)tid;
    thread->state = NULL;
    thread->last_visit.entry = NULL;
    thread->tid = tid;
    return thread;
}

static void free_record(struct sampled_thread *thread)
{
    thread->attached = thread->armed = thread->recorded = false;
    thread->tid = 0;
}

/* Its handler can't be running: it is the caller, or it has ended. */
static void remove_thread(struct sampled_thread *thread)
{
    if (atomic_exchange(&thread->attached, false))
        current_engine->detach(thread);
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
        thread->armed = false;
    }
}

/* ---- Recording a thread ---- */

static void record_thread(struct recording *recording, struct sampled_thread *thread)
{
    if (!thread_clock_start(recording, thread))
        remove_thread(thread);
}

void roster_drop(struct sampled_thread *thread)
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

void roster_settle(struct recording *recording)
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

static void add_found_thread(struct recording *recording, pid_t tid)
{
    char name[THREAD_NAME_SIZE];
    if (tid <= 0 || sampled_thread_find(tid) || background_owns(tid) || !thread_read_name(tid, name))
        return;
    struct sampled_thread *thread = add_thread(tid, thread_identity_of(tid, name));
    if (thread && sampling_rcu.target == recording)
        record_thread(recording, thread);
}

void roster_find_threads(struct recording *recording)
{
    if (__libc_single_threaded || !wants_all_threads(recording))
        return;
    uint64_t began = clock_ns(CLOCK_MONOTONIC);
    if (recording->has_run && began < next_search_ns)
        return;
    DIR *folder = opendir("/proc/self/task");
    if (!folder)
        recording->troubles |= TROUBLE_NO_THREAD_LIST;
    for (const struct dirent *entry; folder && (entry = readdir(folder));)
        add_found_thread(recording, (pid_t)strtol(entry->d_name, NULL, 10));
    if (folder)
        closedir(folder);
    next_search_ns = clock_ns(CLOCK_MONOTONIC) + TIME_BETWEEN_SEARCHES_NS;
}

static struct sampled_thread *add_own_thread(void)
{
    struct sampled_thread *thread = sampled_thread_own();
    thread = thread ? thread : add_thread(own_tid(), thread_identity());
    if (thread && !thread->state) {
        thread_events_adopt();
        thread->state = &this_thread;
    }
    return thread;
}

void roster_introduce_thread(void)
{
    static HOT_TLS unsigned openings_seen;
    if (openings_seen == openings)
        return;
    roster_lock();
    openings_seen = openings;
    struct sampled_thread *thread = open_recordings > 0 ? add_own_thread() : NULL;
    if (thread && !thread->recorded && wants_all_threads(sampling_rcu.target))
        record_thread(sampling_rcu.target, thread);
    roster_unlock();
}

static void on_thread_started(void)
{
    if (open_recordings == 0)
        return;
    roster_lock();
    /* A search may have found it a moment ago, or the record may be of an earlier thread with this tid. */
    struct sampled_thread *thread = sampled_thread_own();
    if (thread)
        roster_drop(thread);
    thread = open_recordings > 0 ? add_own_thread() : NULL;
    struct recording *recording = sampling_rcu.target;
    if (thread && wants_all_threads(recording)) {
        record_thread(recording, thread);
        recording->unseen_cpu_ns -= (int64_t)thread->cpu_since_ns; /* mostly our own setting up */
    }
    roster_unlock();
}

static void on_thread_ending(void)
{
    if (open_recordings == 0)
        return;
    roster_lock();
    struct sampled_thread *thread = sampled_thread_own();
    struct recording *recording = sampling_rcu.target;
    if (thread && thread->recorded && signal_is_masked())
        recording_totals(recording, thread->identity)->values[TOTAL_STRETCHES] |= STRETCH_MASKED;
    if (thread)
        roster_drop(thread);
    roster_unlock();
}

/* ---- Recordings ---- */

static void use_engine_of(const struct recording *recording)
{
    if (current_engine == recording->engine && sampling_signal == recording->signal)
        return;
    detach_all();
    current_engine = recording->engine;
    sampling_signal = recording->signal;
    signal_guard_set(recording->signal);
}

void roster_resume(struct recording *recording, bool new_pass)
{
    use_engine_of(recording);
    struct sampled_thread *own = background_is_caller() ? NULL : add_own_thread();
    if (new_pass)
        recording->only_tid = own_tid();
    roster_find_threads(recording);

    sampling_rcu.target = recording;
    bool all = wants_all_threads(recording);
    FOR_EACH_SAMPLED_THREAD(thread) {
        if (thread != own && (all || thread->tid == recording->only_tid))
            record_thread(recording, thread);
    }
    /* The caller goes last, so that its stretch does not hold the work on the others. */
    if (own && (all || own->tid == recording->only_tid))
        record_thread(recording, own);
    if (all)
        recording->process_since_ns = process_cpu_time();
    recording->has_run = true;
}

void roster_pause(struct recording *recording)
{
    sampling_rcu.target = NULL;
    roster_settle(recording);
    FOR_EACH_SAMPLED_THREAD(thread)
        thread->recorded = false;
}

void roster_close(void)
{
    if (--open_recordings > 0)
        return;
    detach_all();
    FOR_EACH_SAMPLED_THREAD(thread)
        free_record(thread);
    sampled_thread_limit = 0;
}

/* ---- The process ---- */

static void before_fork(void)
{
    if (open_recordings > 0)
        signal_hold_for_fork();
}

/* The child has no timer, and only shares the parent's events. */
static void after_fork_in_child(void)
{
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    rcu_after_fork(&sampling_rcu);
    FOR_EACH_SAMPLED_THREAD(thread) {
        perf_close_event(thread);
        free_record(thread);
    }
    sampled_thread_limit = 0;
    open_recordings = 0;
    forget_own_tid();
    itimer_after_fork();
    signal_release_after_fork();
}

static prof_status prepare_once(void)
{
    if (sampled_threads)
        return PROF_OK;
    size_t size = MAX_SAMPLED_THREADS * sizeof *sampled_threads;
    void *records = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (records == MAP_FAILED)
        return fail_no_memory();
    static const struct fork_handlers handlers = {
        .before = before_fork, .in_parent = signal_release_after_fork, .in_child = after_fork_in_child};
    if (!fork_listen(&handlers)) {
        munmap(records, size);
        return fail_no_memory();
    }
    madvise(records, size, MADV_NOHUGEPAGE);
    sampled_threads = records;
    struct timespec tick = timespec_of(SPARSEST_PERIOD_NS);
    clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
    tick_ns = (uint64_t)tick.tv_nsec;
    return PROF_OK;
}

prof_status roster_open(bool *sees_new_threads)
{
    static const struct thread_listener listener = {on_thread_started, on_thread_ending};
    prof_status status = prepare_once();
    if (status != PROF_OK)
        return status;
    *sees_new_threads = thread_events_listen(&listener);
    roster_lock();
    if (__libc_single_threaded) {
        uint64_t process = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
        earlier_threads_cpu_ns = minus_or_zero(process, clock_ns(CLOCK_THREAD_CPUTIME_ID));
    }
    open_recordings++;
    openings++;
    roster_unlock();
    return PROF_OK;
}
