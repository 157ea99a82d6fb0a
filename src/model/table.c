#include "model/table.h"

#include <stdlib.h>
#include <string.h>

#include "base/array.h"

#define FIRST_SLOT_COUNT 32
#define MAX_ITEMS (UINT32_MAX / 2)

static char *item_at(const struct table *table, size_t index)
{
    return (char *)table->items + index * table->item_size;
}

static size_t first_slot(const struct table *table, const char *item)
{
    uint64_t hash = 0;
    for (size_t offset = 0; offset < table->item_size; offset += sizeof(uint32_t)) {
        uint32_t word;
        memcpy(&word, item + offset, sizeof word);
        hash = (hash ^ word) * 0x9e3779b97f4a7c15u;
        hash ^= hash >> 32;
    }
    return hash & (table->slot_count - 1);
}

static size_t next_slot(const struct table *table, size_t slot)
{
    return (slot + 1) & (table->slot_count - 1);
}

static bool grow_index(struct table *table)
{
    size_t slot_count = table->slot_count ? 2 * table->slot_count : FIRST_SLOT_COUNT;
    uint32_t *slots = calloc(slot_count, sizeof *slots);
    if (!slots)
        return false;
    free(table->slots);
    table->slots = slots;
    table->slot_count = slot_count;
    for (uint32_t index = 0; index < table->count; index++) {
        size_t slot = first_slot(table, item_at(table, index));
        while (slots[slot])
            slot = next_slot(table, slot);
        slots[slot] = index + 1;
    }
    return true;
}

static bool append(struct table *table, const void *item)
{
    if (table->count == table->capacity)
        table->items = array_grow(table->items, &table->capacity, table->count + 1, table->item_size);
    if (table->count == table->capacity || table->count == MAX_ITEMS)
        return false;
    memcpy(item_at(table, table->count++), item, table->item_size);
    return true;
}

/* The one that has the item, or else the empty one that it would take. */
static inline size_t slot_for(const struct table *table, const void *item)
{
    size_t slot = first_slot(table, item);
    while (table->slots[slot] && memcmp(item_at(table, table->slots[slot] - 1), item, table->item_size) != 0)
        slot = next_slot(table, slot);
    return slot;
}

bool table_find(const struct table *table, const void *item, uint32_t *index)
{
    uint32_t number = table->slots ? table->slots[slot_for(table, item)] : 0;
    *index = number - 1;
    return number != 0;
}

bool table_intern(struct table *table, const void *item, uint32_t *index)
{
    if (2 * table->count >= table->slot_count && !grow_index(table))
        return false;
    size_t slot = slot_for(table, item);
    if (!table->slots[slot]) {
        if (!append(table, item))
            return false;
        table->slots[slot] = (uint32_t)table->count;
    }
    *index = table->slots[slot] - 1;
    return true;
}

void *table_take_items(struct table *table)
{
    void *items = table->items;
    free(table->slots);
    *table = (struct table){.item_size = table->item_size};
    return items;
}

void table_free(struct table *table)
{
    free(table_take_items(table));
}
