#include "collectors/heap/recording.h"

#include <errno.h>

#include "collectors/caller_entry.h"
#include "collectors/heap/sampling.h"
#include "runtime/pages.h"

struct rcu_ptr heap_rcu;
_Atomic(struct heap_recording *) heap_recordings;

/* Stands for the thread's latest sample, until it allocates again: see token_of. */
static HOT_TLS uint64_t latest_token;

/* The block that the thread is resizing, with its tag in the top byte. */
static HOT_TLS uintptr_t resizing;
#define RESIZE_TAG_SHIFT 56

/* Most entries have one writer, the thread that they are for, and so need no atomic addition. */
static inline void add_to(struct stack_entry *entry, size_t value, uint64_t amount)
{
    _Atomic uint64_t *sum = &entry->values[value];
    if (thread_identity_is_single(entry->key.thread))
        atomic_store_explicit(sum, atomic_load_explicit(sum, memory_order_relaxed) + amount, memory_order_relaxed);
    else
        atomic_fetch_add_explicit(sum, amount, memory_order_relaxed);
}

/* The thread is in it because another may have freed the block, and been given its address. */
static inline uint64_t token_of(const void *block, const struct stack_entry *entry)
{
    return ((uintptr_t)block ^ (uint64_t)entry->key.thread << 48) * UINT64_C(0x9e3779b97f4a7c15) + sampling_mark();
}

/* For a free that comes before the snapshot has moved the block. */
static __attribute__((noinline)) struct stack_entry *carry_over(struct heap_period *period,
                                                                const struct stack_entry *entry)
{
    int saved_errno = errno;
    struct stack_entry *carried = find_same_stack(period->carried, period->kind, entry);
    errno = saved_errno;
    return carried;
}

static inline bool is_callers(const struct stack_entry *entry)
{
    const struct thread *own = thread_own_if_known();
    return own && own->identity == entry->key.thread && thread_identity_is_single(entry->key.thread);
}

static inline __attribute__((always_inline)) void count_free(struct heap_recording *recording, struct live_block block,
                                                             bool is_temporary)
{
    struct heap_period *period = recording->period;
    struct stack_entry *entry = block.entry;
    if (entry->key.kind != period->kind) {
        if (!period->carried)
            return;
        entry = carry_over(period, entry);
    }
    struct weight weight = sampling_weight(block.size, recording->interval);
    heap_change_level(recording, period, entry, -(int64_t)(weight.bytes << block.thinning), is_callers(entry));
    if (is_temporary)
        add_to(entry, TEMPORARY_BLOCKS, weight.blocks << block.thinning);
}

static void retag_everywhere(const void *block, uint8_t from, uint8_t to)
{
    for (struct heap_recording *recording = heap_recordings; recording; recording = recording->next) {
        struct live_block freed = live_table_retag(recording->live, block, from, to);
        if (freed.entry)
            count_free(recording, freed, token_of(block, freed.entry) == latest_token);
    }
}

/* A reader has its slot to itself, and so the slot's trails. NULL if it has neither. */
static inline struct trail *choose_trail(struct heap_period *period, struct rcu_read read, uintptr_t call_site)
{
    if (read.next_sequence == RCU_SHARED_COUNT || caller_was_deep)
        return NULL;
    struct trail **trails =
        &period->trails[((uintptr_t)read.counter - (uintptr_t)heap_rcu.slots) / sizeof *heap_rcu.slots];
    if (!*trails && !(*trails = pages_map(PERIOD_TRAILS * sizeof **trails)))
        return NULL;
    return *trails + (call_site * UINT64_C(0x9e3779b97f4a7c15) >> 32) % PERIOD_TRAILS;
}

static inline __attribute__((always_inline)) struct stack_entry *entry_by_trail(struct heap_period *period,
                                                                                struct trail *trail)
{
    struct stack_key key = {thread_identity(), this_thread.labels, period->kind};
    code_id frames[SHALLOW_FRAMES];
    size_t depth = unwind_here_by_trail(trail, frames, SHALLOW_FRAMES);
    struct stack_entry *entry = trail->result;
    if (depth == 0 && entry->key.thread == key.thread && entry->key.labels == key.labels)
        return entry;
    if (depth == 0)
        entry = stack_table_find(period->table, key, entry->frames, entry->depth);
    else
        entry = depth < SHALLOW_FRAMES ? stack_table_find(period->table, key, frames, depth)
                                       : deep_caller_entry(period->table, key, 0);
    if (entry->frames[0] == CODE_OVERFLOW)
        trail->sp = 0;
    trail->result = entry;
    return entry;
}

/* `call_site` tells most stacks apart. */
static inline __attribute__((always_inline)) void add_sample(struct rcu_read read, uintptr_t call_site,
                                                             const void *block, size_t size)
{
    struct heap_recording *recording = read.target;
    struct heap_period *period = recording->period;
    struct trail *trail = recording->interval == SAMPLE_EVERYTHING ? choose_trail(period, read, call_site) : NULL;
    struct stack_entry *entry = trail ? entry_by_trail(period, trail) : caller_entry(period->table, period->kind, 0);
    struct weight weight = sampling_weight(size, recording->interval);
    add_to(entry, ALLOCATED_BYTES, weight.bytes);
    add_to(entry, ALLOCATED_BLOCKS, weight.blocks);
    if (recording->samples < ENOUGH_SAMPLES)
        recording->samples++;
    struct live_block record = {.entry = entry, .size = size}, replaced;
    bool is_kept =
        live_table_add(recording->live, block, &record, weight.bytes >> WEIGHT_BYTE_BITS, &countdown.random, &replaced);
    if (replaced.entry)
        count_free(recording, replaced, false);
    if (is_kept)
        heap_change_level(recording, period, entry, (int64_t)(weight.bytes << record.thinning),
                          thread_identity_is_single(entry->key.thread));
    latest_token = token_of(block, entry);
}

OVERHEAD_CODE void *heap_record(void *block, size_t size)
{
    if (this_thread.profiler_depth)
        return block;
    struct rcu_read read = rcu_read_lock(&heap_rcu);
    struct heap_recording *recording = read.target;
    if (recording && caller_log_covers(&recording->log)) {
        int saved_errno = errno;
        profiler_enter();
        add_sample(read, (uintptr_t)__builtin_return_address(0) + ((uintptr_t)&saved_errno << 20), block, size);
        profiler_leave();
        errno = saved_errno;
    }
    rcu_read_unlock(read);
    return block;
}

OVERHEAD_CODE static void retag(const void *block, uint8_t from, uint8_t to)
{
    if (!block)
        return;
    struct rcu_read read = rcu_read_lock(&heap_rcu);
    retag_everywhere(block, from, to);
    rcu_read_unlock(read);
}

OVERHEAD_CODE void heap_forget(const void *block)
{
    retag(block, 0, TAG_FREED);
}

OVERHEAD_CODE uint8_t heap_begin_resize(const void *block)
{
    /* Two overlapping resizes of one address seldom share a tag, and then at worst swap their records. */
    static atomic_uint resizes;
    /* Where one resize is built on another, the inner one must free the old block before it counts the new. */
    bool is_inner = resizing && (resizing ^ (uintptr_t)block) << (64 - RESIZE_TAG_SHIFT) == 0;
    uint8_t tag = (uint8_t)(is_inner ? resizing >> RESIZE_TAG_SHIFT : 1 + resizes++ % (TAG_FREED - 1));
    resizing = (uintptr_t)block % ((uintptr_t)1 << RESIZE_TAG_SHIFT) | (uintptr_t)tag << RESIZE_TAG_SHIFT;
    retag(block, 0, tag);
    return tag;
}

OVERHEAD_CODE void heap_end_resize(const void *block, uint8_t tag, bool was_freed)
{
    resizing = 0;
    retag(block, tag, was_freed ? TAG_FREED : 0);
}
