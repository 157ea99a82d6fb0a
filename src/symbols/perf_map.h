/*
 * The names that a JIT compiler gives its code, in the file that perf reads: /tmp/perf-PID.map. Each line has a start
 * and a size in hex, and a name. Where entries overlap, the later one holds.
 */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

/* A larger file is not read, and a longer name is cut. */
#define PERF_MAP_BYTES_MAX ((size_t)256 << 20)
#define PERF_MAP_NAME_MAX 4096

/* Start from {0}. */
struct perf_map {
    char *text;
    struct perf_map_entry *entries;
    size_t count;
    size_t malformed_lines;
};

/* Each returns 0 or an errno value: EPERM for a file that `user` doesn't own, EFBIG for one past the limit. */
int perf_map_read(struct perf_map *map, const char *path, uid_t user);
/* Takes over the text, which is from malloc and has a zero after its `size` bytes. */
int perf_map_parse(struct perf_map *map, char *text, size_t size);

/* NULL if no entry holds the address. */
const char *perf_map_find(const struct perf_map *map, uint64_t address);

void perf_map_free(struct perf_map *map);
