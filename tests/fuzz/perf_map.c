/*
 * Takes its input as a perf map, and compares lookups with a plain search of the same lines.
 * Seeds: tests/fuzz/perf_map.seed
 */
#include <stdlib.h>
#include <string.h>

#include "symbols/perf_map.h"

#define LOOKUPS_MAX 64

static void parse_copy(struct perf_map *map, const void *data, size_t size)
{
    char *text = calloc(1, size + 1);
    if (!text || perf_map_parse(map, memcpy(text, data, size), size) != 0)
        abort();
}

/* The last line that, as a map of its own, names the address. */
static void check_lookup(const struct perf_map *map, const char *text, size_t size, uint64_t address)
{
    const char *name = perf_map_find(map, address);
    bool is_same = name == NULL;
    for (const char *line = text, *end; line < text + size; line = end + 1) {
        end = memchr(line, '\n', (size_t)(text + size - line)) ?: text + size;
        const char *start = line == text ? line : line - 1; /* a byte order mark counts only at the very start */
        struct perf_map single = {0};
        parse_copy(&single, start, (size_t)(end - start));
        const char *own = perf_map_find(&single, address);
        is_same = own ? name && strcmp(own, name) == 0 : is_same;
        perf_map_free(&single);
    }
    if (!is_same || (name && (!*name || strlen(name) > PERF_MAP_NAME_MAX)))
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct perf_map map = {0};
    parse_copy(&map, data, size);
    for (size_t at = 0, lookups = 0; at < size && lookups < LOOKUPS_MAX; at += strlen(map.text + at) + 1, lookups++)
        check_lookup(&map, (const char *)data, size, strtoull(map.text + at, NULL, 16) + lookups % 4 * 5);
    perf_map_free(&map);
    return 0;
}
