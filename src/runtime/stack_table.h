/*
 * Distinct stacks with their counters, in an arena. Finding and adding take no lock and are signal-safe; entries
 * never move. The table is a trie on the stack's hash, so it needs no resizing and is tiny when nearly empty.
 */
#pragma once
#include <stdatomic.h>
#include <stddef.h>

#include "runtime/code.h"

/* The innermost 1,024 frames, and [truncated] above them. */
#define STACK_MAX_FRAMES 1025
#define STACK_VALUES 5

struct stack_key {
    uint32_t thread;
    uint32_t labels;
    uint32_t kind; /* the collector's own; under STACK_KINDS */
};
#define STACK_KINDS 4

struct stack_entry {
    _Atomic(struct stack_entry *) children[4];
    struct stack_entry *older;
    uint64_t hash;
    _Atomic uint64_t values[STACK_VALUES]; /* the collector's own */
    struct stack_key key;
    uint32_t depth;
    code_id frames[]; /* leaf first */
};

struct stack_table;

/* NULL if no address space is left. */
struct stack_table *stack_table_create(size_t max_memory);

/* Each of its entries follows `prefix_size` zeroed bytes of the collector's own: a multiple of 16. */
struct stack_table *stack_table_create_with_prefix(size_t max_memory, size_t prefix_size);

void stack_table_destroy(struct stack_table *table);

/* Never NULL: past max_memory, a new stack becomes the single frame CODE_OVERFLOW. */
struct stack_entry *stack_table_find(struct stack_table *table, struct stack_key key, const code_id *frames,
                                     size_t depth);

/* Every entry, by following `older`. It is safe while others add. */
struct stack_entry *stack_table_newest(struct stack_table *table);

/* Room for one walk, since a handler may have almost no stack. NULL if every buffer is taken. */
code_id *stack_buffer_claim(void);
void stack_buffer_release(const code_id *frames);
