#include "collectors/sampler/thread_clock.h"

#include "collectors/sampler/ring_sampling.h"
#include "collectors/sampler/timer.h"

/* A thread whose interval is this many times too long would leave a new pass unsampled. */
#define TOO_SPARSE 4

/* The clock of a thread that has ended can't be read. */
static bool read_cpu_time(const struct sampled_thread *thread, uint64_t *ns)
{
    struct timespec now;
    if (clock_gettime(thread_cpu_clock(thread->entry == thread_own_if_known() ? 0 : thread->tid, CPU_CLOCK_EXACT),
                      &now) != 0)
        return false;
    *ns = timespec_ns(now);
    return true;
}

static uint64_t wall_time_for(const struct recording *recording)
{
    return recording->settings->clock == PROF_CLOCK_WALL ? clock_ns(CLOCK_MONOTONIC) : 0;
}

bool thread_clock_start(struct recording *recording, struct sampled_thread *thread)
{
    unsigned troubles = 0;
    if (!thread->attached) {
        troubles = current_engine->attach(thread);
        thread->attached = true;
    }
    uint64_t interval = recording_interval(recording);
    ring_drain(NULL, thread);
    thread->span_weight_ns = 0;
    thread->wall.looked_at_ns = 0;
    thread->remote.wants_dense_event = false;
    if (thread->dense_interval_ns)
        thread->dense_interval_ns = 0;
    thread->recorded = true;
    if (thread->is_spared)
        troubles |= TROUBLE_SMALL_STACKS;
    else if (!atomic_exchange(&thread->armed, true) || !recording->has_run ||
             thread->interval_ns > TOO_SPARSE * interval)
        current_engine->arm(thread, interval);
    thread->wall_since_ns = wall_time_for(recording);
    if (!read_cpu_time(thread, &thread->cpu_since_ns))
        return false;
    if (troubles)
        recording->troubles |= troubles;
    return true;
}

static uint64_t flags_of(const struct sampled_thread *thread, uint64_t used_ns, uint64_t sampled_ns)
{
    const struct remote_event *remote = &thread->remote;
    /* A thread that was met as it started or ended, with every signal blocked, may have a ring that it never used. */
    if (remote->has_ring)
        return remote->samples > 0 || used_ns > tick_ns ? SPAN_RING : 0;
    if (remote->sends_signal && (remote->misses_ticks || thread->audit.need == EVENT_FOR_LOCKSTEP))
        return SPAN_LOCKSTEP;
    return !signal_reaches(thread) || (used_ns > sampled_ns + tick_ns && timer_is_unanswered(thread)) ? SPAN_MASKED : 0;
}

bool thread_clock_account(struct recording *recording, struct sampled_thread *thread)
{
    /* A clock that has gone back is that of a new thread with the same tid. */
    uint64_t cpu_now = 0;
    bool alive = read_cpu_time(thread, &cpu_now) && cpu_now >= thread->cpu_since_ns;
    uint64_t wall_now = wall_time_for(recording);
    ring_drain(recording, thread);
    uint64_t sampled = atomic_exchange(&thread->span_weight_ns, 0);
    uint64_t used = alive ? cpu_now - thread->cpu_since_ns : sampled;

    struct stack_entry *totals = recording_totals(recording, thread_identity_of(thread->entry));
    totals->values[TOTAL_CPU_NS] += used;
    totals->values[TOTAL_WALL_NS] += wall_now - thread->wall_since_ns;
    totals->values[TOTAL_SPANS] += 1;
    uint64_t flags = flags_of(thread, used, sampled);
    if (flags)
        totals->values[TOTAL_SPANS] |= flags;
    if (thread->audit.ticks_show_lockstep && !thread->remote.sends_signal && !thread->remote.has_ring)
        recording->lockstep_cpu_ns += used;
    recording->unseen_cpu_ns -= (int64_t)used;
    thread->cpu_since_ns = cpu_now;
    thread->wall_since_ns = wall_now;
    return alive;
}
