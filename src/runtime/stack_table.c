#include "runtime/stack_table.h"

#include <stdbool.h>
#include <string.h>

#include "runtime/arena.h"
#include "runtime/race_checker.h"
#include "runtime/random.h"
#include "runtime/segmented_array.h"
#include "runtime/thread.h"

struct stack_table {
    struct arena *arena;
    size_t prefix_size;
    _Atomic(struct stack_entry *) root;
    _Atomic(struct stack_entry *) newest;
    struct stack_entry *last_resort[STACK_KINDS];
    /* Set aside at the start, so that overflow still keeps its thread and labels. */
    char *overflow_room;
    atomic_size_t overflow_entries;
};

#define ENTRY_SIZE(depth) (sizeof(struct stack_entry) + (depth) * sizeof(code_id))
#define OVERFLOW_ROOM (192 * ENTRY_SIZE(1))

static const code_id overflow_frame = CODE_OVERFLOW;

static uint64_t hash_stack(struct stack_key key, const code_id *frames, size_t depth)
{
    uint64_t hash = ((uint64_t)key.labels << 32 | key.thread) * STACK_KINDS + key.kind;
    /* No product waits for an earlier one. */
    for (size_t index = 0; index < depth; index++)
        hash = (hash << 7 | hash >> 57) + frames[index] * UINT64_C(0x9e3779b97f4a7c15);
    return mix_bits(hash);
}

static bool holds(const struct stack_entry *entry, struct stack_key key, const code_id *frames, size_t depth)
{
    if (entry->depth != depth || entry->key.thread != key.thread || entry->key.labels != key.labels ||
        entry->key.kind != key.kind)
        return false;
    /* Not memcmp, which a sanitizer would replace: see collectors/sampler/timer.c. */
    code_id differences = 0;
    for (size_t index = 0; index < depth; index++)
        differences |= entry->frames[index] ^ frames[index];
    return differences == 0;
}

static struct stack_entry *allocate_entry(struct stack_table *table, const code_id *frames, size_t depth)
{
    size_t size = table->prefix_size + ENTRY_SIZE(depth);
    char *room;
    if (frames != &overflow_frame) {
        room = arena_allocate(table->arena, size);
    } else {
        size_t offset = table->overflow_entries++ * size;
        room = offset + size <= OVERFLOW_ROOM ? table->overflow_room + offset : NULL;
    }
    return room ? (void *)(room + table->prefix_size) : NULL;
}

/* An entry is listed before it can be found, so that no counted entry is ever missing from the list. */
static __attribute__((noinline)) struct stack_entry *
create_entry(struct stack_table *table, uint64_t hash, struct stack_key key, const code_id *frames, size_t depth)
{
    struct stack_entry *entry = allocate_entry(table, frames, depth);
    if (!entry)
        return NULL;
    entry->hash = hash;
    entry->key = key;
    entry->depth = (uint32_t)depth;
    race_checker_look_away();
    memcpy(entry->frames, frames, depth * sizeof *frames);
    race_checker_look_back();
    entry->older = table->newest;
    while (!atomic_compare_exchange_weak(&table->newest, &entry->older, entry))
        continue;
    return entry;
}

static struct stack_entry *find_or_add(struct stack_table *table, struct stack_key key, const code_id *frames,
                                       size_t depth)
{
    uint64_t hash = hash_stack(key, frames, depth);
    struct stack_entry *created = NULL;
    _Atomic(struct stack_entry *) *link = &table->root;
    for (uint64_t path = hash;; path <<= 2) {
        struct stack_entry *entry = atomic_load_explicit(link, memory_order_acquire);
        if (!entry) {
            created = created ? created : create_entry(table, hash, key, frames, depth);
            if (!created || atomic_compare_exchange_strong(link, &entry, created))
                return created;
        }
        if (entry->hash == hash && holds(entry, key, frames, depth))
            return entry;
        link = &entry->children[path >> 62];
    }
}

struct stack_entry *stack_table_find(struct stack_table *table, struct stack_key key, const code_id *frames,
                                     size_t depth)
{
    struct stack_entry *entry = find_or_add(table, key, frames, depth);
    if (!entry)
        entry = find_or_add(table, key, &overflow_frame, 1);
    return entry ? entry : table->last_resort[key.kind];
}

struct stack_table *stack_table_create(size_t max_memory)
{
    return stack_table_create_with_prefix(max_memory, 0);
}

struct stack_table *stack_table_create_with_prefix(size_t max_memory, size_t prefix_size)
{
    struct arena *arena = arena_create(max_memory);
    if (!arena)
        return NULL;
    _Static_assert(sizeof(struct stack_table) + OVERFLOW_ROOM < ARENA_FLOOR, "can't be refused");
    struct stack_table *table = arena_allocate(arena, sizeof *table);
    table->arena = arena;
    table->prefix_size = prefix_size;
    table->overflow_room = arena_allocate(arena, OVERFLOW_ROOM);
    for (uint32_t kind = 0; kind < STACK_KINDS; kind++)
        table->last_resort[kind] = find_or_add(table, (struct stack_key){.kind = kind}, &overflow_frame, 1);
    return table;
}

void stack_table_destroy(struct stack_table *table)
{
    if (table)
        arena_destroy(table->arena);
}

struct stack_entry *stack_table_newest(struct stack_table *table)
{
    return table->newest;
}

/* A thread goes back to the buffer that it had last, which is warm. */
#define BUFFERS 256

struct stack_buffer {
    _Alignas(64) atomic_bool taken;
    code_id frames[STACK_MAX_FRAMES];
};

static struct segmented_array buffers = SEGMENTED_ARRAY_OF(struct stack_buffer);
static HOT_TLS uint8_t preferred_buffer;

code_id *stack_buffer_claim(void)
{
    for (unsigned tries = 0; tries < BUFFERS; tries++, preferred_buffer++) {
        struct stack_buffer *buffer = segmented_array_at(&buffers, preferred_buffer);
        if (buffer && !atomic_exchange_explicit(&buffer->taken, true, memory_order_acquire))
            return buffer->frames;
    }
    return NULL;
}

void stack_buffer_release(const code_id *frames)
{
    struct stack_buffer *buffer = (void *)((uintptr_t)frames - offsetof(struct stack_buffer, frames));
    atomic_store_explicit(&buffer->taken, false, memory_order_release);
}
