/*
 * A timeline of fewer events that still covers the whole run. The most numerous sort of event is made coarser first.
 * What happened during slow blocks counts as sorts of its own, so it usually stays whole.
 */
#pragma once
#include "model/slow_blocks.h"

/* What a resolution does to each sort. */
enum event_sort {
    SORT_SAMPLES,  /* in each interval, one for each thread and state is drawn by weight, and takes the others' time */
    SORT_READINGS, /* in each interval, a counter keeps its lowest, highest and last */
    SORT_LOCK_WAITS, /* shorter ones are left out */
    SORT_SPANS,      /* likewise */
    EVENT_SORTS
};

struct thinned_timeline {
    struct timeline_event *events; /* in their old order, for the caller to free */
    size_t count;
    uint64_t resolution_ns[EVENT_SORTS][2]; /* outside and during the slow blocks; 0 if all were kept */
};

/* Gaps, the `slow` blocks and each thread's last samples stay, even if they are more than `most`. */
prof_status timeline_thin(const prof_profile *profile, const struct slow_block *slow, size_t slow_count, size_t most,
                          struct thinned_timeline *thinned);
