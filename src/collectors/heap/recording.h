/* The heap's open recordings, and what the hooks do to them. Each function here keeps errno. */
#pragma once
#include "collectors/caller_log.h"
#include "collectors/heap/live_table.h"

/* An entry's values, as weights. Hooks add to the first two; the others are for sums of live blocks. */
enum {
    ALLOCATED_BYTES,
    ALLOCATED_BLOCKS,
    LIVE_BYTES,
    LIVE_BLOCKS
};

struct heap_recording {
    _Atomic(struct heap_recording *) next;
    struct caller_log log;
    struct stack_table *carried; /* the stacks of live blocks from earlier periods, or NULL */
    struct live_table *live;
    uint64_t interval;
    bool sees_everything;     /* as of the latest snapshot */
    _Atomic uint64_t samples; /* counted only up to a few */
};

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
