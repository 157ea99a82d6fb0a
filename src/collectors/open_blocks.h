/*
 * When each of a thread's open blocks began, so that the sampler can see that one is overdue. Signal-safe.
 *
 * It is only a hint. A block that a longjmp skipped looks ever older, and the oldest are forgotten past OPEN_BLOCKS.
 */
#pragma once
#include "process/thread_registry.h"

#define OPEN_BLOCKS 32

struct open_blocks {
    unsigned depth;
    _Atomic uint64_t starts[OPEN_BLOCKS]; /* in ticks; 0 where none is open */
};

extern struct thread_part open_blocks_part;
extern atomic_bool open_blocks_exist; /* some thread has claimed its part */
extern HOT_TLS struct open_blocks *own_open_blocks;

/* Not for hooks. Comes before any other use. */
void open_blocks_prepare(void);

/* Sets own_open_blocks, unless memory has run out. */
struct open_blocks *open_blocks_claim(void);

static inline void block_began(uint64_t start_ticks)
{
    struct open_blocks *open = own_open_blocks;
    if (open || (open = open_blocks_claim()))
        atomic_store_explicit(&open->starts[open->depth++ % OPEN_BLOCKS], start_ticks, memory_order_relaxed);
}

static inline void block_ended(void)
{
    struct open_blocks *open = own_open_blocks;
    if (open)
        atomic_store_explicit(&open->starts[--open->depth % OPEN_BLOCKS], 0, memory_order_relaxed);
}
