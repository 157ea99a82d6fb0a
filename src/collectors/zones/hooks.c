#include "collectors/zones/hooks.h"

#include <errno.h>

#include "process/counter_events.h"
#include "process/fence.h"
#include "process/thread_events.h"
#include "process/unload_events.h"
#include "runtime/sandbox.h"
#include "runtime/waits.h"
#include "unwind/unwind.h"

#define NO_GENERATION UINT64_MAX

/* In the start of a zone that is among the thread's open blocks. */
#define WATCHED (UINT64_C(1) << 63)

#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define INLINE static inline __attribute__((always_inline))

/* A thread's part of its entry in the registry. */
struct lane {
    atomic_uint busy; /* a hook is using a buffer */
    _Atomic uint64_t quick_generation;
    struct zone_table *table; /* may dangle unless `generation` is the current one */
    uint64_t generation;
    _Atomic pid_t tid; /* 0 until a thread claims it */
};

static struct thread_part lane_part = {.size = sizeof(struct lane)};
static atomic_bool has_lanes;

/* Until a thread has a lane of its own, this one sends it down the slow path. */
static struct lane no_lane = {.busy = 1};
static HOT_TLS struct lane *own_lane = &no_lane;

static struct {
    _Alignas(64) _Atomic uint64_t generation; /* the buffer's, or 0 */
    _Atomic(struct zone_buffer *) buffer;
    atomic_bool is_watching;
    _Atomic uint64_t unloads;
} control;

/* ---- The session's side ---- */

uint64_t zone_hooks_new_generation(void)
{
    static uint64_t last;
    return ++last;
}

void zone_hooks_aim(struct zone_buffer *buffer)
{
    atomic_store_explicit(&control.buffer, buffer, memory_order_release);
    atomic_store_explicit(&control.generation, buffer ? buffer->generation : 0, memory_order_release);
}

void zone_hooks_watch(bool is_watching)
{
    atomic_store_explicit(&control.is_watching, is_watching, memory_order_release);
}

#define FOR_EACH_LANE(name)       \
    FOR_EACH_THREAD_ENTRY(entry_) \
        for (struct lane * (name) = has_lanes ? thread_part_of(entry_, &lane_part) : NULL; (name); (name) = NULL)

bool zone_hooks_drain(void)
{
    /* Claiming a lane is a fence of its own, so threads that have none yet need no other. */
    atomic_thread_fence(memory_order_seq_cst);
    bool is_shared = false;
    FOR_EACH_LANE(lane)
    {
        is_shared = is_shared || (lane != own_lane && lane->tid);
    }
    if (!is_shared)
        return true;
    fence_all_threads();
    uint64_t deadline_ns = clock_ns(CLOCK_MONOTONIC) + WAIT_STUCK_NS;
    FOR_EACH_LANE(lane)
    {
        if (lane != own_lane && !fence_await(&lane->busy, &lane->tid, deadline_ns))
            return false;
    }
    return true;
}

static void vacate(struct lane *lane)
{
    lane->quick_generation = lane->generation = NO_GENERATION;
    lane->busy = 0;
    lane->tid = 0;
}

void zone_hooks_after_fork(void)
{
    zone_hooks_aim(NULL);
    FOR_EACH_LANE(lane)
    {
        vacate(lane);
    }
    own_lane = &no_lane;
}

static void on_thread_removed(struct thread *thread)
{
    struct lane *lane = thread_part_of(thread, &lane_part);
    if (lane == own_lane)
        own_lane = &no_lane;
    vacate(lane);
}

/* After an unload, an address may be another literal's. And the quick path reads the counter. */
static void leave_quick_path(void)
{
    control.unloads++;
    FOR_EACH_LANE(lane)
    {
        lane->quick_generation = NO_GENERATION;
    }
}

/* Not left to the first zone, which may be in a signal handler or under the lock of the program's allocator. */
bool zone_hooks_prepare(void)
{
    static const struct unload_listener unloads = {leave_quick_path};
    static const struct counter_listener counter = {leave_quick_path};
    static const struct thread_listener nobody; /* so that we hear of a thread's end */
    if (has_lanes)
        return true;
    thread_part_reserve(&lane_part, on_thread_removed);
    ticks_prepare();
    unwind_prepare();
    counter_events_listen(&counter);
    thread_events_listen(&nobody);
    fence_prepare();
    has_lanes = unload_events_listen(&unloads) == PROF_OK;
    return has_lanes;
}

/* ---- The slow path. It takes no lock and does not use the allocator. ---- */

static bool claim_lane(void)
{
    struct thread *own = thread_own();
    if (!own)
        return false;
    struct lane *lane = thread_part_of(own, &lane_part);
    vacate(lane);
    lane->tid = own->tid;
    own_lane = lane;
    return true;
}

INLINE void add_to(uint64_t *sum, uint64_t amount)
{
    __atomic_store_n(sum, *sum + amount, __ATOMIC_RELAXED);
}

INLINE void add_duration(struct zone_times *times, uint64_t ticks, unsigned bucket)
{
    if (UNLIKELY(ticks > times->ticks.max))
        __atomic_store_n(&times->ticks.max, ticks, __ATOMIC_RELAXED);
    add_to(&times->total, ticks);
    add_to(&times->ticks.counts[times->last_bucket], 1);
    __atomic_store_n(&times->last_bucket, bucket, __ATOMIC_RELEASE);
}

static bool find_table(struct zone_buffer *buffer, struct lane *lane, uint64_t generation)
{
    struct zone_table *table = zone_table_of(buffer, thread_own());
    if (!table)
        return false;
    const uint64_t past_histogram = UINT64_C(1) << HISTOGRAM_VALUE_BITS;
    const struct timeline_recording *timeline = buffer->timeline;
    table->usual_limit = timeline && timeline->slow_ticks < past_histogram ? timeline->slow_ticks : past_histogram;
    if (timeline)
        table->tag = event_tag(buffer->source, TIMELINE_ZONE, (struct raw_context){.thread = thread_identity()});
    lane->table = table;
    lane->generation = generation;
    return true;
}

/* False if this thread's zones are not recorded. */
static bool enter_buffer(struct zone_buffer *buffer, struct lane *lane)
{
    uint64_t generation = buffer->generation, unloads = control.unloads;
    if (buffer->only_thread && buffer->only_thread != thread_self())
        return false;
    if (lane->generation != generation && !find_table(buffer, lane, generation))
        return false;
    if (lane->table->unloads != unloads)
        zone_table_forget_literals(lane->table);
    lane->table->unloads = unloads;
    if (lane->quick_generation != generation && ticks_come_from_counter()) {
        lane->quick_generation = generation;
        if (control.unloads != unloads)
            lane->quick_generation = NO_GENERATION;
    }
    return true;
}

static void record(struct zone_buffer *buffer, struct zone_table *table, const char *name, uint64_t start,
                   uint64_t ticks)
{
    struct zone_times *times = zone_times_of(buffer, table, name);
    if (!times)
        return;
    add_duration(times, ticks, histogram_bucket(ticks));
    struct timeline_recording *timeline = buffer->timeline;
    if (!timeline)
        return;
    struct ring_event event = {start, ticks, (uintptr_t)times->name, table->tag | this_thread.labels};
    if (ticks >= timeline->slow_ticks)
        ring_keep_slow(&timeline->ring, event, ring_would_keep(&timeline->ring, ticks) ? zone_count(times->name) : 0);
    ring_put(&timeline->ring, &table->writer, event);
}

static bool look_for_signal(const struct unwound_frame *frame, void *is_found)
{
    *(bool *)is_found = frame->signal;
    return !frame->signal;
}

/* Outside a signal handler, a lane is busy only because a handler has jumped out of a hook. */
static bool has_interrupted_hook(const struct lane *lane)
{
    bool is_in_handler = false;
    return lane->busy && (!unwind_each(look_for_signal, &is_in_handler) || is_in_handler);
}

OVERHEAD_CODE __attribute__((noinline)) static void end_slowly(const char *name, uint64_t start)
{
    if (!control.generation || is_sandboxed())
        return;
    uint64_t ticks = ticks_between(start, ticks_now());
    int saved_errno = errno;
    if (own_lane != &no_lane || claim_lane()) {
        struct lane *lane = own_lane;
        bool is_nested = has_interrupted_hook(lane);
        if (!is_nested)
            atomic_store_explicit(&lane->busy, 1, memory_order_relaxed);
        atomic_signal_fence(memory_order_seq_cst);
        struct zone_buffer *buffer = control.buffer;
        if (buffer && is_nested)
            buffer->was_interrupted = true;
        else if (buffer && enter_buffer(buffer, lane))
            record(buffer, lane->table, name, start, ticks);
        if (!is_nested)
            atomic_store_explicit(&lane->busy, 0, memory_order_release);
    }
    errno = saved_errno;
}

/* ---- The quick path ---- */

INLINE bool record_quickly(struct zone_table *table, const char *name, uint64_t start)
{
    const struct zone_slot *slot = zone_first_slot(table, name);
    if (UNLIKELY(slot->literal != name))
        return false;
    struct zone_times *times = slot->times;
    uint64_t ticks = cpu_counter() - start;
    if (UNLIKELY(ticks >= table->usual_limit))
        return false;
    if (table->tag && !ring_put_quickly(&table->writer, (struct ring_event){start, ticks, (uintptr_t)times->name,
                                                                            table->tag | this_thread.labels}))
        return false;
    add_duration(times, ticks, histogram_bucket_in_range(ticks));
    return true;
}

OVERHEAD_CODE __attribute__((aligned(64))) void prof_zone_end_(const char *name, uint64_t start)
{
    if (UNLIKELY(start & WATCHED)) {
        start &= ~WATCHED;
        block_ended();
    }
    struct lane *lane = own_lane;
    if (!UNLIKELY(atomic_load_explicit(&lane->busy, memory_order_relaxed))) {
        /* zone_hooks_drain supplies the fence that belongs here. */
        atomic_store_explicit(&lane->busy, 1, memory_order_relaxed);
        atomic_signal_fence(memory_order_seq_cst);
        bool is_done = !UNLIKELY(atomic_load_explicit(&lane->quick_generation, memory_order_relaxed) !=
                                 atomic_load_explicit(&control.generation, memory_order_relaxed)) &&
                       record_quickly(lane->table, name, start);
        atomic_store_explicit(&lane->busy, 0, memory_order_release);
        if (!UNLIKELY(!is_done))
            return;
    }
    end_slowly(name, start);
}

OVERHEAD_CODE __attribute__((noinline)) static uint64_t begin_slowly(void)
{
    uint64_t start = ticks_now();
    if (!atomic_load_explicit(&control.is_watching, memory_order_acquire))
        return start;
    block_began(start);
    return start | WATCHED;
}

OVERHEAD_CODE __attribute__((aligned(64))) uint64_t prof_zone_begin_(void)
{
    /* A static copy that forwards to this one always calls. */
    if (UNLIKELY(this_thread.profiler_depth || !__atomic_load_n(&prof_labels_wanted_, __ATOMIC_RELAXED)))
        return 0;
    if (UNLIKELY(atomic_load_explicit(&control.is_watching, memory_order_relaxed) || !ticks_come_from_counter()))
        return begin_slowly();
    return cpu_counter();
}
