#include "collectors/zones/tables.h"

#include <string.h>

#include "runtime/arena.h"
#include "runtime/race_checker.h"

#define FIRST_SLOTS 64

/* Few zones then need a second probe, which the quick path leaves to the slow one. */
#define SLOTS_PER_ZONE 8

#define PUSH(head, item)                                                                      \
    for ((item)->next = (head); !atomic_compare_exchange_weak(&(head), &(item)->next, item);) \
    continue

static void *allocate(struct zone_buffer *buffer, size_t size)
{
    struct arena *arena = arena_on_first_use(&buffer->arena, buffer->max_memory);
    void *memory = arena ? arena_allocate(arena, size) : NULL;
    if (!memory)
        buffer->lacked_memory = true;
    return memory;
}

struct zone_table *zone_table_of(struct zone_buffer *buffer, const struct thread *entry)
{
    struct zone_table *table = buffer->tables;
    while (table && table->entry != entry)
        table = table->next;
    if (table || !(table = allocate(buffer, sizeof *table + FIRST_SLOTS * sizeof *table->slots)))
        return table;
    table->slots = (struct zone_slot *)(table + 1);
    table->mask = FIRST_SLOTS - 1;
    table->entry = entry;
    PUSH(buffer->tables, table);
    return table;
}

/* Threads that arrive together settle on one record, so that a slow zone's number counts them all. */
static struct zone_name *name_of(struct zone_buffer *buffer, const char *text)
{
    struct zone_name *made = NULL, *first = buffer->names;
    do {
        for (struct zone_name *name = first; name; name = name->next)
            if (strcmp(name->text, text) == 0)
                return name;
        if (!made && !(made = allocate(buffer, sizeof *made + strlen(text) + 1)))
            return NULL;
        memcpy(made->text, text, strlen(text) + 1);
        made->next = first;
    } while (!atomic_compare_exchange_strong(&buffer->names, &first, made));
    return made;
}

static struct zone_times *times_by_text(struct zone_buffer *buffer, const struct zone_table *table, const char *text)
{
    race_checker_look_away();
    struct zone_name *name = name_of(buffer, text);
    race_checker_look_back();
    if (!name)
        return NULL;
    struct zone_times *times = name->times;
    while (times && times->table != table)
        times = times->next;
    if (times || !(times = allocate(buffer, sizeof *times)))
        return times;
    times->name = name;
    times->table = table;
    times->ticks.counts[times->last_bucket]--; /* there is no last zone yet */
    PUSH(name->times, times);
    return times;
}

/* The literal's own, or the free one where it belongs. */
static struct zone_slot *find_slot(const struct zone_table *table, const char *literal)
{
    struct zone_slot *slot = zone_first_slot(table, literal);
    while (slot->literal && slot->literal != literal)
        slot = &table->slots[(size_t)(slot + 1 - table->slots) & table->mask];
    return slot;
}

static bool grow(struct zone_buffer *buffer, struct zone_table *table)
{
    struct zone_table grown = {.mask = 2 * table->mask + 1};
    if (!(grown.slots = allocate(buffer, (grown.mask + 1) * sizeof *grown.slots)))
        return false;
    for (const struct zone_slot *slot = table->slots; slot <= table->slots + table->mask; slot++)
        if (slot->literal)
            *find_slot(&grown, slot->literal) = *slot;
    table->slots = grown.slots;
    table->mask = grown.mask;
    return true;
}

struct zone_times *zone_times_of(struct zone_buffer *buffer, struct zone_table *table, const char *literal)
{
    struct zone_times *times = find_slot(table, literal)->times;
    if (times || (table->count * SLOTS_PER_ZONE > table->mask && !grow(buffer, table)))
        return times;
    if ((times = times_by_text(buffer, table, literal))) {
        *find_slot(table, literal) = (struct zone_slot){literal, times};
        table->count++;
    }
    return times;
}

void zone_table_forget_literals(struct zone_table *table)
{
    for (size_t index = 0; table->count > 0 && index <= table->mask; index++)
        table->slots[index] = (struct zone_slot){0};
    table->count = 0;
}

/* While a thread goes on, this may be off by its last zone. */
static uint64_t count_in(const struct zone_times *times, size_t bucket, size_t last_bucket)
{
    return __atomic_load_n(&times->ticks.counts[bucket], __ATOMIC_RELAXED) + (bucket == last_bucket);
}

uint64_t zone_sum(const struct zone_name *name, struct histogram *ticks)
{
    uint64_t total = 0;
    *ticks = (struct histogram){0};
    for (const struct zone_times *times = name->times; times; times = times->next) {
        size_t last_bucket = __atomic_load_n(&times->last_bucket, __ATOMIC_ACQUIRE);
        for (unsigned bucket = 0; bucket < HISTOGRAM_BUCKETS; bucket++)
            ticks->counts[bucket] += count_in(times, bucket, last_bucket);
        uint64_t max = __atomic_load_n(&times->ticks.max, __ATOMIC_RELAXED);
        ticks->max = max > ticks->max ? max : ticks->max;
        total += __atomic_load_n(&times->total, __ATOMIC_RELAXED);
    }
    return total;
}

uint64_t zone_count(const struct zone_name *name)
{
    uint64_t count = 0;
    for (const struct zone_times *times = name->times; times; times = times->next)
        for (unsigned bucket = 0; bucket < HISTOGRAM_BUCKETS; bucket++)
            count += count_in(times, bucket, 0);
    return count;
}
