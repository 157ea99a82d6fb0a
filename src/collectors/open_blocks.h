/*
 * When each of a thread's open blocks began, so that the sampler can see that one is overdue. Signal-safe.
 *
 * It is only a hint. A block that a longjmp skipped looks ever older, and the oldest are forgotten past OPEN_BLOCKS.
 */
#pragma once
#include "process/thread_registry.h"

#define OPEN_BLOCKS 32

struct open_blocks {
    atomic_uint depth;
    _Atomic uint64_t starts[OPEN_BLOCKS]; /* in ticks; 0 where none is open */
};

extern struct thread_part open_blocks_part;
extern HOT_TLS struct open_blocks *own_open_blocks;

/* Not for hooks. Comes before any other use. */
void open_blocks_prepare(void);

/* Sets own_open_blocks, unless memory has run out. */
struct open_blocks *open_blocks_claim(void);

/* Only its thread writes the depth. Returns what it was. */
static inline unsigned open_blocks_step(struct open_blocks *open, unsigned step)
{
    unsigned depth = atomic_load_explicit(&open->depth, memory_order_relaxed);
    atomic_store_explicit(&open->depth, depth + step, memory_order_relaxed);
    return depth;
}

static inline void block_began(uint64_t start_ticks)
{
    struct open_blocks *open = own_open_blocks;
    if (open || (open = open_blocks_claim()))
        atomic_store_explicit(&open->starts[open_blocks_step(open, 1) % OPEN_BLOCKS], start_ticks,
                              memory_order_relaxed);
}

static inline void block_ended(void)
{
    struct open_blocks *open = own_open_blocks;
    if (open)
        atomic_store_explicit(&open->starts[(open_blocks_step(open, -1u) - 1) % OPEN_BLOCKS], 0, memory_order_relaxed);
}
