/*
 * A timeline of fewer events that still covers the whole run. The most numerous sort of event is made coarser first.
 * What happened during slow blocks stays whole while it takes at most half of the room.
 */
#pragma once
#include "model/timeline.h"

/* What a resolution does to each sort. */
enum event_sort {
    SORT_SAMPLES,  /* in each interval, one for each thread and state is drawn by weight, and takes the others' time */
    SORT_READINGS, /* in each interval, a counter keeps its lowest, highest and last */
    SORT_LOCK_WAITS, /* shorter ones are left out */
    SORT_SPANS,      /* likewise */
    EVENT_SORTS
};

struct resolutions {
    uint64_t ns[EVENT_SORTS][2]; /* outside and during the slow blocks: a power of two, or 0 if all were kept */
};

struct thinned_timeline {
    struct timeline_event *events; /* in their old order, for the caller to free */
    size_t count;
    struct resolutions resolutions;
};

/* Gaps, slow blocks of at least `least_slow_ns` and each thread's last samples stay, even if they are over `most`. */
prof_status timeline_thin(const prof_profile *profile, uint64_t least_slow_ns, size_t most,
                          struct thinned_timeline *thinned);

/*
 * Like timeline_trim, but it thins the older events where that drops them. A gap with a `detail` marks the stretch.
 * The newest stay whole, since slow blocks are compared with those.
 */
prof_status timeline_condense(prof_profile *profile, size_t most_events, size_t most_slow);

/* The coarsest that such a stretch has. */
struct resolutions gap_resolutions(const struct timeline_event *gap);
