#include "collectors/sampler/remote_events.h"

#include <errno.h>

#include "base/error.h"
#include "base/fork.h"
#include "collectors/sampler/perf_setup.h"
#include "collectors/sampler/ring_sampling.h"
#include "collectors/sampler/seccomp.h"
#include "collectors/sampler/timer.h"
#include "process/background.h"
#include "runtime/race_checker.h"

/* Rounds grow rarer with the age of the session, unless a ring needs reading. */
#define SHORTEST_SLEEP_NS (20 * NS_PER_MS)
#define LONGEST_SLEEP_NS (500 * NS_PER_MS)
#define IDLE_ROUNDS_BEFORE_REST 16

/* Samples are unwound late, and a library may be unloaded meanwhile. */
#define LONGEST_TIME_IN_RING_NS (50 * NS_PER_MS)

/* The adaptive rate goes no higher, since a ring holds only some thirty samples. */
#define DENSEST_RING_INTERVAL_NS NS_PER_MS

/* Further threads get a ring only once they are seen to run. */
#define RINGS_FOR_IDLE_THREADS 12

/* A ring costs more to replace than an event that sends signals. It goes sooner only to follow the adaptive rate. */
#define SAMPLES_OF_A_RING 96

/* A thread's ticks are compared with its CPU time over at most this many. */
#define TICKS_IN_COMPARISON 256

static struct rcu_ptr event_thread_rcu;
static unsigned users;
static atomic_bool resting;

/* Under the registry's lock. */
static size_t open_rings;

/* The thread's own. */
static struct {
    uint64_t began_ns, sleep_ns;
    unsigned idle;
} rounds;

void remote_event_close(struct sampled_thread *thread)
{
    struct remote_event *remote = &thread->remote;
    open_rings -= remote->has_ring;
    remote->has_ring = remote->sends_signal = false;
    perf_ring_close(&remote->ring);
    perf_event_unmap(&remote->signal_event);
}

/* ---- What a thread needs ---- */

enum event_kind {
    NO_EVENT,
    SIGNAL_EVENT,
    RING_EVENT,
};

/* A thread that runs between the ticks gets too few signals to notice that itself. */
static bool misses_ticks(struct sampled_thread *thread, uint64_t cpu_ns)
{
    struct remote_event *remote = &thread->remote;
    uint64_t ticked_ns = clock_ns(thread_cpu_clock(thread->tid, CPU_CLOCK_USER_AND_SYSTEM));
    uint64_t deserved = minus_or_zero(cpu_ns, remote->compared_from.cpu_ns) / tick_ns;
    uint64_t ticks = minus_or_zero(ticked_ns, remote->compared_from.ticked_ns) / tick_ns;
    if (deserved >= TICKS_IN_COMPARISON || tick_counts_differ(deserved, ticks))
        remote->misses_ticks = tick_counts_differ(deserved, ticks);
    if (deserved >= TICKS_IN_COMPARISON) {
        remote->compared_from.cpu_ns = cpu_ns;
        remote->compared_from.ticked_ns = ticked_ns;
    }
    return remote->misses_ticks;
}

static enum event_kind kind_of(const struct remote_event *remote)
{
    return remote->has_ring ? RING_EVENT : remote->sends_signal ? SIGNAL_EVENT : NO_EVENT;
}

static enum event_kind kind_needed(struct sampled_thread *thread)
{
    struct remote_event *remote = &thread->remote;
    uint64_t cpu_ns = clock_ns(thread_cpu_clock(thread->tid, CPU_CLOCK_EXACT));
    bool has_run = cpu_ns > (remote->last_cpu_ns ? remote->last_cpu_ns : thread->cpu_since_ns);
    remote->last_cpu_ns = cpu_ns;
    if (!signal_reaches(thread))
        return has_run || remote->has_ring || open_rings < RINGS_FOR_IDLE_THREADS ? RING_EVENT : NO_EVENT;
    if (!has_run)
        return kind_of(remote);
    if (timer_is_unanswered(thread))
        return RING_EVENT;
    if (thread->event != NO_DESCRIPTOR)
        return NO_EVENT;
    if (misses_ticks(thread, cpu_ns) || thread->audit.need == EVENT_FOR_LOCKSTEP)
        return SIGNAL_EVENT;
    /* Under a filter the first event takes a trial in a child process, which is too much for a routine. */
    return (thread->audit.need == EVENT_FOR_AUDIT || remote->wants_dense_event) && !seccomp_is_filtering()
               ? SIGNAL_EVENT
               : NO_EVENT;
}

static uint64_t interval_wanted(const struct recording *recording, const struct sampled_thread *thread,
                                enum event_kind kind)
{
    if (thread->remote.wants_dense_event)
        return greater(thread->dense_interval_ns, kind == RING_EVENT ? DENSEST_RING_INTERVAL_NS : DENSEST_INTERVAL_NS);
    uint64_t interval_ns = recording_interval(recording);
    uint64_t densest_ns = recording->settings->is_app_wide ? tick_ns : DENSEST_RING_INTERVAL_NS;
    bool is_limited = recording->settings->hz <= 0 && (kind == RING_EVENT || recording->settings->is_app_wide);
    return is_limited && interval_ns < densest_ns ? densest_ns : interval_ns;
}

static bool is_due_for_replacement(const struct sampled_thread *thread, uint64_t wanted_ns)
{
    const struct remote_event *remote = &thread->remote;
    bool is_off_rate = wanted_ns > remote->interval_ns * 7 / 4 || wanted_ns < remote->interval_ns * 2 / 3;
    bool cuts_stacks = remote->has_ring && remote->has_deep_stack && !remote->was_opened_deep;
    return cuts_stacks || remote->wants_dense_event != remote->was_opened_dense || remote_event_is_spent(thread) ||
           remote->samples >= (is_off_rate ? FEWEST_SAMPLES_OF_AN_EVENT : SAMPLES_OF_A_RING);
}

/* ---- Opening ---- */

/* Opening may take 10 ms, if no other perf event exists on the machine. So it happens without the registry's lock. */
struct opening {
    enum event_kind kind;
    pid_t tid;
    int signal;
    uint64_t interval_ns;
    bool has_deep_stack, is_dense;
    size_t other_rings;
    struct perf_ring ring;
    struct mapped_event signal_event;
};

static int open_signal_event(struct opening *opening)
{
    struct perf_event_attr attributes = task_clock_event(opening->interval_ns);
    int event = perf_event_open_on(&attributes, opening->tid);
    if (event < 0)
        return errno;
    bool is_open = perf_event_send_signal(event, opening->tid, opening->signal) &&
                   perf_event_map(event, 0, &opening->signal_event);
    close(event);
    return is_open ? 0 : ENOMEM;
}

static int open_event(struct opening *opening)
{
    if (!perf_may_be_tried())
        return EPERM;
    if (opening->kind == SIGNAL_EVENT)
        return open_signal_event(opening);
    return ring_open_for(&opening->ring, opening->tid, opening->interval_ns, opening->has_deep_stack,
                         opening->other_rings);
}

static void install(struct recording *recording, struct sampled_thread *thread, struct opening *opening)
{
    struct remote_event *remote = &thread->remote;
    ring_drain(recording, thread);
    /* The old event was on average half way to its next sample, unless its last one asked for this. */
    remote->carried_ns = kind_of(remote) == NO_EVENT || remote_event_is_spent(thread) ? 0 : remote->interval_ns / 2;
    open_rings = open_rings + (opening->kind == RING_EVENT) - remote->has_ring;
    /* The caller closes the old one. The handler never sees a moment with neither. */
    struct opening old = {.ring = remote->ring, .signal_event = remote->signal_event};
    remote->ring = opening->ring;
    remote->signal_event = opening->signal_event;
    remote->was_opened_deep = opening->has_deep_stack;
    remote->was_opened_dense = opening->is_dense;
    remote->interval_ns = opening->interval_ns;
    remote->samples = 0;
    remote->has_ring = opening->kind == RING_EVENT;
    remote->sends_signal = opening->kind == SIGNAL_EVENT;
    *opening = old;
}

/* ---- Rounds ---- */

static struct recording *recording_of(const struct sampled_thread *thread)
{
    struct recording *recording = sampling_rcu.target;
    return recording && recording->may_open_events && thread->recorded ? recording : NULL;
}

static void sleep_at_most(uint64_t ns)
{
    rounds.sleep_ns = ns < rounds.sleep_ns ? ns : rounds.sleep_ns;
}

static void plan_next_reading(const struct remote_event *remote)
{
    if (!remote->has_ring)
        return;
    sleep_at_most(perf_ring_capacity(&remote->ring) * remote->interval_ns / 3);
    sleep_at_most(LONGEST_TIME_IN_RING_NS);
}

/* With the lock held. Returns what is to be opened, if anything. */
static struct opening look_at(struct sampled_thread *thread)
{
    struct remote_event *remote = &thread->remote;
    struct recording *recording = recording_of(thread);
    ring_drain(recording, thread);
    if (!recording || remote->was_refused)
        return (struct opening){.kind = NO_EVENT};
    enum event_kind kind = kind_needed(thread);
    uint64_t wanted_ns = interval_wanted(recording, thread, kind);
    if (kind == NO_EVENT) {
        remote_event_close(thread);
    } else if (kind != kind_of(remote) || is_due_for_replacement(thread, wanted_ns)) {
        /* The wider the jitter, the rarer an interval that matches a loop's own. */
        return (struct opening){.kind = kind,
                                .tid = thread->tid,
                                .signal = sampling_signal,
                                .interval_ns = wanted_ns * 3 / 5 + thread_random_below(thread, wanted_ns * 4 / 5),
                                .has_deep_stack = remote->has_deep_stack,
                                .is_dense = remote->wants_dense_event,
                                .other_rings = open_rings};
    }
    return (struct opening){.kind = NO_EVENT};
}

/* With the lock held. A thread that has an event keeps it, and one that has none may try again for locked memory. */
static void finish_opening(struct sampled_thread *thread, struct opening *opening, int error)
{
    struct recording *recording = recording_of(thread);
    if (!recording || thread->tid != opening->tid || sampling_signal != opening->signal)
        return;
    if (error == 0) {
        install(recording, thread, opening);
    } else if (kind_of(&thread->remote) != NO_EVENT) {
        thread->remote.samples = 0;
        thread->remote.was_opened_deep = opening->has_deep_stack;
        thread->remote.was_opened_dense = opening->is_dense;
    } else if (error == ENOMEM) {
        recording->troubles |= opening->kind == RING_EVENT ? TROUBLE_RING_NO_MEMORY : 0;
    } else {
        thread->remote.was_refused = true;
    }
}

static void serve(struct sampled_thread *thread)
{
    thread_registry_lock();
    struct opening opening = look_at(thread);
    if (opening.kind != NO_EVENT) {
        thread_registry_unlock();
        int error;
        RACING(error = open_event(&opening)); /* its descriptor is in a table of ours */
        thread_registry_lock();
        finish_opening(thread, &opening, error);
    }
    plan_next_reading(&thread->remote);
    thread_registry_unlock();
    perf_ring_close(&opening.ring);
    perf_event_unmap(&opening.signal_event);
}

/* Events outlast a short pause, as the engines do. */
static bool goes_to_rest(void)
{
    rounds.idle = sampling_rcu.target ? 0 : rounds.idle + 1;
    if (rounds.idle < IDLE_ROUNDS_BEFORE_REST)
        return false;
    thread_registry_lock();
    bool rests = !sampling_rcu.target;
    resting = rests;
    FOR_EACH_SAMPLED_THREAD(thread) {
        if (rests)
            remote_event_close(thread);
    }
    thread_registry_unlock();
    return rests;
}

static uint64_t take_round(void *unused)
{
    (void)unused;
    if (goes_to_rest())
        return BACKGROUND_UNTIL_WOKEN;
    rounds.sleep_ns = SHORTEST_SLEEP_NS + (clock_ns(CLOCK_MONOTONIC) - rounds.began_ns) / 4;
    sleep_at_most(LONGEST_SLEEP_NS);
    FOR_EACH_SAMPLED_THREAD(thread)
        serve(thread);
    return rounds.sleep_ns;
}

/* ---- The thread ---- */

static void dismiss(void)
{
    struct background *thread = atomic_exchange(&event_thread_rcu.target, NULL);
    rcu_synchronize(&event_thread_rcu);
    background_stop(thread);
    users = 0;
}

/* The kernel gives a child none of the mappings. */
static void after_fork_in_child(void)
{
    struct background *parents_thread = event_thread_rcu.target;
    rcu_after_fork(&event_thread_rcu);
    background_stop(parents_thread);
    open_rings = 0;
    users = 0;
}

prof_status remote_events_acquire(void)
{
    static const struct fork_handlers handlers = {.in_child = after_fork_in_child};
    if (!fork_listen(&handlers))
        return fail_no_memory();
    if (users == 0) {
        rounds.began_ns = clock_ns(CLOCK_MONOTONIC);
        rounds.idle = 0;
        struct background *started;
        prof_status status = background_start("prof-events", take_round, NULL, &started);
        if (status != PROF_OK)
            return status;
        event_thread_rcu.target = started;
    }
    users++;
    return PROF_OK;
}

void remote_events_release(void)
{
    if (--users == 0)
        dismiss();
}

void remote_events_wake(void)
{
    struct rcu_read read = rcu_read_lock(&event_thread_rcu);
    if (read.target)
        background_wake(read.target);
    rcu_read_unlock(read);
}

void remote_events_resume(void)
{
    if (resting && atomic_exchange(&resting, false))
        remote_events_wake();
}
