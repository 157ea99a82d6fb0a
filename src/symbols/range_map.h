/* Half-open ranges of addresses, which may nest. Start from {0}, add, sort, and then look up. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct range {
    uint64_t start;
    uint64_t end;
    uint32_t value;
    uint32_t distance_to_outer; /* back to the nearest range that is still open at `start`; 0 if none is */
};

struct range_map {
    struct range *ranges;
    size_t count;
    size_t capacity;
};

/* False if memory runs out. An empty range is left out. */
bool range_map_add(struct range_map *map, uint64_t start, uint64_t end, uint32_t value);
void range_map_sort(struct range_map *map);

/* The innermost range that holds `address`, or NULL. Of equal ranges, the one with the highest value. */
const struct range *range_map_find(const struct range_map *map, uint64_t address);

/* The last range that starts at or before `address`, or NULL. */
const struct range *range_map_floor(const struct range_map *map, uint64_t address);

void range_map_free(struct range_map *map);
