#include "symbols/location_cache.h"

#include <stdlib.h>
#include <string.h>

#include "base/hash.h"

struct cached_location {
    uint64_t address;
    UT_hash_handle hh;
    size_t count;
    struct source_frame frames[];
};

bool location_cache_find(const struct location_cache *cache, uint64_t address, struct source_location *location)
{
    const struct cached_location *cached;
    HASH_FIND(hh, cache->table, &address, sizeof address, cached);
    if (!cached)
        return false;
    location->count = cached->count;
    memcpy(location->frames, cached->frames, cached->count * sizeof *cached->frames);
    return true;
}

bool location_cache_add(struct location_cache *cache, uint64_t address, const struct source_location *location)
{
    size_t frames_size = location->count * sizeof *location->frames;
    struct cached_location *cached = malloc(sizeof *cached + frames_size);
    if (!cached)
        return false;
    cached->address = address;
    cached->count = location->count;
    memcpy(cached->frames, location->frames, frames_size);
    cache->size += sizeof *cached + frames_size;
    HASH_ADD(hh, cache->table, address, sizeof address, cached);
    if (HASH_WAS_ADDED(cached))
        return true;
    free(cached);
    return false;
}

void location_cache_free(struct location_cache *cache)
{
    struct cached_location *cached = cache->table;
    HASH_CLEAR(hh, cache->table);
    cache->size = 0;
    for (struct cached_location *next; cached; cached = next) {
        next = cached->hh.next;
        free(cached);
    }
}
