/* The heap's open recordings, and what the hooks do to them. Each function here keeps errno. */
#pragma once
#include "collectors/caller_log.h"
#include "collectors/heap/curves.h"
#include "collectors/heap/live_table.h"
#include "collectors/heap/peak.h"
#include "unwind/trail.h"

/* An entry's values, as weights. Hooks add to the first three; the others are for sums of live blocks. */
enum {
    ALLOCATED_BYTES,
    ALLOCATED_BLOCKS,
    TEMPORARY_BLOCKS,
    LIVE_BYTES,
    LIVE_BLOCKS
};

/* What precedes each entry. */
struct heap_prefix {
    _Alignas(16) struct peak_share share;
    int64_t carried_level; /* what the stack held as the period began */
    uint64_t peak_bytes;   /* as the latest snapshot read them */
};

static inline struct heap_prefix *prefix_of(struct stack_entry *entry)
{
    return (struct heap_prefix *)entry - 1;
}

#define PERIOD_TRAILS 64

/* What a reset replaces. A hook writes only to the entries of the period that it finds, so an ended one stands still.
 */
struct heap_period {
    struct stack_table *table;
    struct stack_table *carried; /* the stacks of live blocks from earlier periods; NULL in the first */
    uint32_t kind;               /* of the keys in both, and not of those in the period before */
    /* Where every allocation is recorded: PERIOD_TRAILS recent stacks for each slot of heap_rcu, mapped on first use.
     */
    struct trail *trails[RCU_READER_SLOTS];
    struct peak peak;
};

/* The entry with this one's stack in another table. */
static inline struct stack_entry *find_same_stack(struct stack_table *table, uint32_t kind,
                                                  const struct stack_entry *entry)
{
    struct stack_key key = {entry->key.thread, entry->key.labels, kind};
    return stack_table_find(table, key, entry->frames, entry->depth);
}

struct heap_recording {
    _Atomic(struct heap_recording *) next;
    struct caller_log log; /* without its table */
    _Atomic(struct heap_period *) period;
    struct live_table *live;
    uint64_t interval;
    struct heap_curves *curves; /* NULL without a timeline */
    struct heap_levels levels;  /* for them */
    bool sees_everything;       /* as of the latest snapshot */
    bool peak_is_overdue;       /* the latest reset could not replace the period */
    _Atomic uint64_t samples;   /* counted only up to a few */
};

/* For a block that has come into the live table, or left it. `entry` is one of the period's, and may be the caller's
 * own. */
static inline __attribute__((always_inline)) void heap_change_level(struct heap_recording *recording,
                                                                    struct heap_period *period,
                                                                    struct stack_entry *entry, int64_t weight,
                                                                    bool is_own)
{
    if (weight > 0)
        peak_add(&period->peak, &prefix_of(entry)->share, weight, is_own);
    else
        peak_remove(&period->peak, &prefix_of(entry)->share, -weight, is_own);
    if (recording->curves)
        heap_levels_change(&recording->levels, weight);
}

#define ENOUGH_SAMPLES 100

/* Its target is the resumed recording. It also guards the list of those in a pass, which see frees while paused. */
extern struct rcu_ptr heap_rcu;
extern _Atomic(struct heap_recording *) heap_recordings;

/* Returns `block`, so that a hook can end in a jump here and leave one frame fewer to walk. */
void *heap_record(void *block, size_t size);

/* Call before the block is freed, after which another thread may be given its address. */
void heap_forget(const void *block);

/* A resize may free the block or fail, so its record is put aside under a tag until that is known. */
uint8_t heap_begin_resize(const void *block);
void heap_end_resize(const void *block, uint8_t tag, bool was_freed);
