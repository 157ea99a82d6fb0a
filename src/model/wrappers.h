/* Functions that seem only to pass allocations on, so that blaming them says nothing. */
#pragma once
#include "model/profile.h"

#define MOST_WRAPPERS 12

struct wrappers {
    uint32_t functions[MOST_WRAPPERS]; /* the costliest first; no two have one name */
    size_t count;                      /* 0 unless they stand in front of a good part of the metric */
    uint64_t cost;                     /* what hiding them would move to other functions */
};

/*
 * A wrapper has a name like the allocator's; or it allocates much by itself, at one line, for many callers; or it
 * allocates only for other wrappers.
 */
prof_status wrappers_find(const prof_profile *profile, size_t metric, struct wrappers *wrappers);
