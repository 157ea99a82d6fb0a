/*
 * The recorded blocks that have not been freed, by address. It takes no lock, and relies on the allocator for one
 * thing: no two threads add or remove the same address at once.
 *
 * If a block were not stored, its free would go unnoticed. So near max_memory the table stores a shrinking random
 * fraction of the blocks, and weights each to stand for the others. The totals become estimates, but stay unbiased.
 */
#pragma once
#include <stdbool.h>

#include "runtime/stack_table.h"

struct live_table;

struct live_block {
    struct stack_entry *entry;
    size_t size;
    unsigned thinning; /* it stands for 2 to this power */
};

/*
 * NULL if no address space is left. A table that `gets_most_blocks` makes the filter pass every address, which saves
 * updating it.
 */
struct live_table *live_table_create(size_t max_memory, bool gets_most_blocks);

/* Nobody may be using it. Accepts NULL. */
void live_table_destroy(struct live_table *table);

/* In a forked child, where the table may be half changed. The filter may keep counts, which only costs time. */
void live_table_abandon(struct live_table *table);

/*
 * Sets the record's thinning, or returns false if it is not stored. `weight_bytes` is what the block stands for, and
 * `random` the calling thread's generator. `*replaced` receives any earlier record of the address, whose block must
 * have been freed behind our back.
 */
bool live_table_add(struct live_table *table, const void *block, struct live_block *record, uint64_t weight_bytes,
                    uint64_t *random, struct live_block *replaced);

/*
 * A block has the tag 0, except while it is being resized, when another block may already have its address. Returns the
 * record that TAG_FREED has removed; or else one without an entry.
 */
#define TAG_FREED 0xffu
struct live_block live_table_retag(struct live_table *table, const void *block, uint8_t from, uint8_t to);

/* Safe while others add and remove. The visitor returns the entry that the block is to have from now on. */
typedef struct stack_entry *live_visitor(struct live_block block, void *context);
void live_table_visit(struct live_table *table, live_visitor *visit, void *context);

/* Removes each block once the visitor, which may be NULL, has seen it. Nobody else may be using the table. */
void live_table_empty(struct live_table *table, live_visitor *visit, void *context);

bool live_table_is_thinned(const struct live_table *table);

/* ---- The filter counts the blocks that share each hash of an address, so that free needs only one load. ---- */

#define LIVE_FILTER_BITS 16
extern __attribute__((visibility("hidden"))) _Atomic uint16_t live_filter[1 << LIVE_FILTER_BITS];
extern __attribute__((visibility("hidden"))) _Atomic uint16_t live_unfiltered_tables;

/* Neighbouring blocks get neighbouring counts, so the filter is as kind to the cache as the program's heap is. */
static inline __attribute__((always_inline)) _Atomic uint16_t *live_filter_count(uintptr_t address)
{
    return &live_filter[(uint16_t)(address >> 4 ^ address >> (4 + LIVE_FILTER_BITS))];
}

static inline __attribute__((always_inline)) bool may_be_live(const void *block)
{
    return __builtin_expect(atomic_load_explicit(&live_unfiltered_tables, memory_order_relaxed) ||
                                atomic_load_explicit(live_filter_count((uintptr_t)block), memory_order_relaxed),
                            0);
}
