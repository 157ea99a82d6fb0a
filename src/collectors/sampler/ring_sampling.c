#include "collectors/sampler/ring_sampling.h"

#include <errno.h>

#include "process/large_stack.h"
#include "runtime/descriptors.h"
#include "runtime/pages.h"

#define USUAL_STACK_SIZE ((size_t)16 << 10)

/* Rings shrink as their number grows, so that about 70 fit in the usual 8 MiB of locked memory. */
#define LARGEST_RING_SIZE ((size_t)512 << 10)
#define SMALLEST_RING_SIZE ((size_t)64 << 10)
#define RINGS_OF_EACH_SIZE 6

int ring_open_for(struct perf_ring *ring, pid_t tid, uint64_t interval_ns, bool has_deep_stack, size_t others)
{
    size_t size = LARGEST_RING_SIZE;
    for (; others >= RINGS_OF_EACH_SIZE && size > SMALLEST_RING_SIZE; others -= RINGS_OF_EACH_SIZE)
        size /= 2;
    struct ring_request usual = {tid, interval_ns, USUAL_STACK_SIZE, size};
    struct ring_request deep = {tid, interval_ns, RING_MAX_STACK_SIZE, 4 * size};
    return has_deep_stack && perf_ring_open(ring, &deep) == 0 ? 0 : perf_ring_open(ring, &usual);
}

struct drain {
    struct recording *recording;
    struct sampled_thread *thread;
};

static struct scratch {
    uint64_t record[RING_MAX_RECORD_SIZE / sizeof(uint64_t)];
    code_id frames[STACK_MAX_FRAMES];
} * scratch;

static void record_sample(const struct ring_sample *sample, void *argument)
{
    const struct drain *drain = argument;
    struct remote_event *remote = &drain->thread->remote;
    size_t depth = unwind_snapshot(&sample->snapshot, scratch->frames, STACK_MAX_FRAMES);
    if (scratch->frames[depth - 1] == CODE_TRUNCATED && sample->snapshot.stack_size == remote->ring.stack_size) {
        remote->has_deep_stack = true;
        drain->recording->troubles |= TROUBLE_RING_CUT_STACKS;
    }
    struct stack_key key = {thread_identity_of(drain->thread->entry), 0, SAMPLE_RUNNING};
    struct stack_entry *entry = stack_table_find(drain->recording->table, key, scratch->frames, depth);
    uint64_t weight_ns = remote_event_weight(remote);
    add_cpu_sample(drain->recording, drain->thread, entry, weight_ns);
    add_cpu_event(drain->recording, drain->thread, drain->recording->source, entry, weight_ns,
                  minus_or_zero(clock_ns(CLOCK_MONOTONIC), sample->time_ns));
}

static void read_ring(void *argument)
{
    const struct drain *drain = argument;
    if (!perf_ring_read(&drain->thread->remote.ring, &(struct ring_reader){record_sample, argument, scratch->record}))
        drain->recording->troubles |= TROUBLE_RING_FULL;
}

/* The walk may open a file. */
static prof_status read_ring_in_private(void *drain)
{
    in_private_table(read_ring, drain);
    return PROF_OK;
}

void ring_drain(struct recording *recording, struct sampled_thread *thread)
{
    struct perf_ring *ring = &thread->remote.ring;
    if (!ring->event.control || perf_ring_is_empty(ring))
        return;
    if (!recording || (!scratch && !(scratch = pages_map(sizeof *scratch)))) {
        perf_ring_skip(ring);
        return;
    }
    const struct thread_state *state = thread->entry->state;
    if (state && __atomic_load_n(&state->labels, __ATOMIC_RELAXED))
        recording->troubles |= TROUBLE_RING_NO_LABELS;
    if (!ring->sees_system_time)
        recording->troubles |= TROUBLE_RING_USER_ONLY;
    /* The caller may be a thread of the program's, as it pauses or ends, and the walk takes over 12 KiB. */
    on_large_stack(read_ring_in_private, &(struct drain){recording, thread});
}
