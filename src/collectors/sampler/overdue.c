#include "collectors/sampler/overdue.h"

#include "collectors/sampler/remote_events.h"

#define SAMPLES_UNTIL_DUE 16
#define SAMPLES_IN_AGE 64

/* Each search wakes the wall sampler, which a program that is never late should not pay much for. */
#define SHORTEST_SEARCH_INTERVAL_NS NS_PER_MS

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
    return greater(due_ns(recording) / 2, SHORTEST_SEARCH_INTERVAL_NS);
}

static struct density find_density(const struct recording *recording, const struct sampled_thread *thread,
                                   bool starts_half_way)
{
    const struct open_blocks *open = thread_part_of(thread->entry, &open_blocks_part);
    const uint64_t due = due_ns(recording), first_age = starts_half_way ? due / 2 : due, now = ticks_now();
    struct density density = {.interval_ns = UINT64_MAX, .changes_in_ns = UINT64_MAX};
    for (size_t index = 0; index < OPEN_BLOCKS; index++) {
        uint64_t start = atomic_load_explicit(&open->starts[index], memory_order_relaxed);
        if (start < recording->first_ticks)
            continue;
        uint64_t age = ns_of(ticks_between(start, now));
        uint64_t interval_ns = age < due ? due / SAMPLES_UNTIL_DUE : age / SAMPLES_IN_AGE;
        if (age < first_age) {
            density.changes_in_ns =
                lesser(density.changes_in_ns, greater(first_age - age, SHORTEST_SEARCH_INTERVAL_NS));
        } else if (interval_ns < density.interval_ns) {
            density.interval_ns = interval_ns;
            density.age_ns = age;
        }
        density.is_overdue |= age >= due && age / SAMPLES_IN_AGE < SPARSEST_INTERVAL_NS;
    }
    density.interval_ns = greater(density.interval_ns, DENSEST_INTERVAL_NS);
    return density;
}

static bool has_remote_event(const struct sampled_thread *thread)
{
    return thread->remote.has_ring || thread->remote.sends_signal;
}

/* The thread's own handler follows the interval from here, and slows down again. */
static void speed_up_engine(struct sampled_thread *thread, uint64_t interval_ns)
{
    const struct engine *engine = current_engine;
    if (thread->armed && signal_reaches(thread) && !has_remote_event(thread) &&
        (engine->is_dense ? interval_ns : greater(interval_ns, tick_ns)) < thread->interval_ns * 2 / 3 &&
        !atomic_exchange(&thread->is_armed_densely, true))
        engine->arm(thread, interval_ns);
}

/* A timer goes no faster than the tick, and a remote event must be replaced. That costs too much for half way. */
static void ask_for_event(struct sampled_thread *thread, bool is_overdue)
{
    bool wants_event = is_overdue && (thread->event == NO_DESCRIPTOR || has_remote_event(thread)) &&
                       (thread->remote.wants_dense_event || thread->dense_interval_ns < tick_ns / 2);
    if (thread->remote.wants_dense_event == wants_event)
        return;
    thread->remote.wants_dense_event = wants_event;
    remote_events_wake();
}

struct density overdue_update(struct recording *recording, struct sampled_thread *thread, bool starts_half_way)
{
    struct density density = find_density(recording, thread, starts_half_way);
    bool is_dense = density.interval_ns < recording_interval(recording) * 2 / 3;
    if (is_dense || thread->dense_interval_ns)
        thread->dense_interval_ns = is_dense ? density.interval_ns : 0;
    if (is_dense)
        speed_up_engine(thread, density.interval_ns);
    ask_for_event(thread, is_dense && density.is_overdue);
    return density;
}
