#include "collectors/heap/recording.h"

#include <errno.h>

#include "collectors/caller_entry.h"
#include "collectors/heap/sampling.h"

struct rcu_ptr heap_rcu;
_Atomic(struct heap_recording *) heap_recordings;

static void retag_everywhere(const void *block, uint8_t from, uint8_t to)
{
    for (struct heap_recording *recording = heap_recordings; recording; recording = recording->next)
        live_table_retag(recording->live, block, from, to);
}

/* Most entries have one writer, the thread that they are for, and so need no atomic addition. */
static inline void add_to(struct stack_entry *entry, size_t value, uint64_t amount)
{
    _Atomic uint64_t *sum = &entry->values[value];
    if (thread_identity_is_single(entry->key.thread))
        atomic_store_explicit(sum, atomic_load_explicit(sum, memory_order_relaxed) + amount, memory_order_relaxed);
    else
        atomic_fetch_add_explicit(sum, amount, memory_order_relaxed);
}

static inline __attribute__((always_inline)) void add_sample(struct heap_recording *recording, const void *block,
                                                             size_t size)
{
    struct stack_entry *entry = caller_entry(recording->log.table);
    struct weight weight = sampling_weight(size, recording->interval);
    add_to(entry, ALLOCATED_BYTES, weight.bytes);
    add_to(entry, ALLOCATED_BLOCKS, weight.blocks);
    if (recording->samples < ENOUGH_SAMPLES)
        recording->samples++;
    live_table_add(recording->live, block, entry, size, weight.bytes >> WEIGHT_BYTE_BITS, &countdown.random);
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
        add_sample(recording, block, size);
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
    /* Two resizes need different tags only if they overlap and are of one address. */
    static atomic_uint resizes;
    uint8_t tag = (uint8_t)(1 + resizes++ % (TAG_FREED - 1));
    retag(block, 0, tag);
    return tag;
}

OVERHEAD_CODE void heap_end_resize(const void *block, uint8_t tag, bool was_freed)
{
    retag(block, tag, was_freed ? TAG_FREED : 0);
}
