/* What DWARF has said of each address, so that later profiles need not read it again. Start from {0}. */
#pragma once
#include "symbols/source_location.h"

struct location_cache {
    struct cached_location *table;
    size_t size;
};

/* Sets only the location's frames and their count. */
bool location_cache_find(const struct location_cache *cache, uint64_t address, struct source_location *location);

/* False if memory runs out. */
bool location_cache_add(struct location_cache *cache, uint64_t address, const struct source_location *location);

void location_cache_free(struct location_cache *cache);
