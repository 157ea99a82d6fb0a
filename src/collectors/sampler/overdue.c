#include "collectors/sampler/overdue.h"

#define SAMPLES_UNTIL_DUE 16
#define SAMPLES_IN_AGE 64

/* Each search wakes the wall sampler, which a program that is never late should not pay much for. */
#define SHORTEST_SEARCH_INTERVAL_NS NS_PER_MS

static uint64_t lesser(uint64_t one, uint64_t other)
{
    return one < other ? one : other;
}

static uint64_t greater(uint64_t one, uint64_t other)
{
    return one > other ? one : other;
}

static uint64_t ns_of(uint64_t ticks)
{
    return (uint64_t)((double)ticks * ns_per_tick());
}

/* Once there are too many slow blocks, a shorter one would not be kept. */
static uint64_t due_ns(const struct recording *recording)
{
    return greater(recording->settings->slow_ns, ns_of(recording->timeline->ring.least_slow));
}

uint64_t overdue_search_interval(const struct recording *recording)
{
    return open_blocks_exist ? greater(due_ns(recording) / 2, SHORTEST_SEARCH_INTERVAL_NS) : UINT64_MAX;
}

struct need {
    uint64_t interval_ns, changes_in_ns; /* each is UINT64_MAX for none */
};

static struct need find_need(const struct recording *recording, const struct sampled_thread *thread)
{
    const struct open_blocks *open = thread_part_of(thread->entry, &open_blocks_part);
    const uint64_t due = due_ns(recording), now = ticks_now();
    struct need need = {UINT64_MAX, UINT64_MAX};
    for (size_t index = 0; index < OPEN_BLOCKS; index++) {
        uint64_t start = atomic_load_explicit(&open->starts[index], memory_order_relaxed);
        if (start < recording->first_ticks)
            continue;
        uint64_t age = ns_of(ticks_between(start, now));
        if (age < due / 2)
            need.changes_in_ns = lesser(need.changes_in_ns, greater(due / 2 - age, SHORTEST_SEARCH_INTERVAL_NS));
        else
            need.interval_ns = lesser(need.interval_ns, age < due ? due / SAMPLES_UNTIL_DUE : age / SAMPLES_IN_AGE);
    }
    need.interval_ns = greater(need.interval_ns, DENSEST_INTERVAL_NS);
    return need;
}

/* The thread's own handler follows the interval from here, and slows down again. */
static void speed_up_engine(struct sampled_thread *thread, uint64_t interval_ns)
{
    const struct engine *engine = current_engine;
    bool can_follow =
        thread->armed && signal_reaches(thread) && !thread->remote.has_ring && !thread->remote.sends_signal;
    if (can_follow && (engine->is_dense ? interval_ns : greater(interval_ns, tick_ns)) < thread->interval_ns * 2 / 3 &&
        !atomic_exchange(&thread->is_armed_densely, true))
        engine->arm(thread, interval_ns);
}

uint64_t overdue_update(struct recording *recording, struct sampled_thread *thread)
{
    struct need need = find_need(recording, thread);
    uint64_t usual_ns = greater(recording_interval(recording), interval_after(recording, recording->wall_sampled_ns));
    if (need.interval_ns >= usual_ns * 2 / 3) {
        if (thread->dense_interval_ns)
            thread->dense_interval_ns = 0;
        return need.changes_in_ns;
    }
    thread->dense_interval_ns = lesser(need.interval_ns, recording_interval(recording));
    speed_up_engine(thread, need.interval_ns);
    return lesser(need.changes_in_ns, need.interval_ns * 3 / 4 + thread_random_below(thread, need.interval_ns / 2));
}
