#include "symbols/range_map.h"

#include <stdlib.h>

#include "base/array.h"

bool range_map_add(struct range_map *map, uint64_t start, uint64_t end, uint32_t value)
{
    if (start >= end)
        return true;
    if (!ARRAY_RESERVE(map->ranges, map->capacity, map->count + 1))
        return false;
    map->ranges[map->count++] = (struct range){.start = start, .end = end, .value = value};
    return true;
}

static int compare_outer_first(const void *left, const void *right)
{
    const struct range *a = left, *b = right;
    if (a->start != b->start)
        return a->start < b->start ? -1 : 1;
    if (a->end != b->end)
        return a->end > b->end ? -1 : 1;
    return (a->value > b->value) - (a->value < b->value);
}

static const struct range *first_open_at(const struct range *range, uint64_t address)
{
    while (range && range->end <= address)
        range = range->distance_to_outer ? range - range->distance_to_outer : NULL;
    return range;
}

void range_map_sort(struct range_map *map)
{
    if (map->count < 2)
        return;
    qsort(map->ranges, map->count, sizeof *map->ranges, compare_outer_first);
    for (struct range *range = map->ranges + 1; range < map->ranges + map->count; range++) {
        const struct range *outer = first_open_at(range - 1, range->start);
        range->distance_to_outer = outer ? (uint32_t)(range - outer) : 0;
    }
}

const struct range *range_map_floor(const struct range_map *map, uint64_t address)
{
    size_t low = 0, high = map->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (map->ranges[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? &map->ranges[low - 1] : NULL;
}

const struct range *range_map_find(const struct range_map *map, uint64_t address)
{
    return first_open_at(range_map_floor(map, address), address);
}

void range_map_free(struct range_map *map)
{
    free(map->ranges);
    *map = (struct range_map){0};
}
