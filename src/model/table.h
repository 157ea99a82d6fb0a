/*
 * An array of distinct items, with an index to find them by. A profile has millions of 8-byte items, and this adds
 * about 8 bytes to each where uthash would add 56. Items are compared as bytes, so zero their padding.
 */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct table {
    size_t item_size; /* a multiple of 4; the only field to set */
    void *items;
    size_t count, capacity;
    uint32_t *slots; /* open addressing: an item's index plus one, or 0 */
    size_t slot_count;
};

/* Finds the equal item, or appends this one. False if memory runs out. */
bool table_intern(struct table *table, const void *item, uint32_t *index);

bool table_find(const struct table *table, const void *item, uint32_t *index);

/* Frees the index, and hands the items to the caller to free. */
void *table_take_items(struct table *table);

void table_free(struct table *table);
