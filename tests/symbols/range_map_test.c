#include "symbols/range_map.h"

#include <stdlib.h>

#include "tests/symbols/helpers.h"

#define SPACE 200

static const struct range *find_by_scanning(const struct range_map *map, uint64_t address)
{
    for (size_t i = map->count; i-- > 0;)
        if (map->ranges[i].start <= address && address < map->ranges[i].end)
            return &map->ranges[i];
    return NULL;
}

START_TEST(finds_what_a_scan_finds)
{
    srandom((unsigned)_i);
    struct range_map map = {0};
    for (uint32_t i = 0; i < 5u * (unsigned)_i; i++) {
        uint64_t start = (uint64_t)random() % SPACE;
        ck_assert(range_map_add(&map, start, start + (uint64_t)random() % (i % 7 ? 6 : 60), i));
    }
    range_map_sort(&map);
    for (uint64_t address = 0; address < 2 * SPACE; address++)
        ck_assert_ptr_eq(range_map_find(&map, address), find_by_scanning(&map, address));
    range_map_free(&map);
}
END_TEST

void add_range_map_tests(Suite *suite)
{
    tcase_add_loop_test(add_case(suite, "range map"), finds_what_a_scan_finds, 0, 12);
}
