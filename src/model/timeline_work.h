/* Where the time on a timeline went, and profiles of a part of it. */
#pragma once
#include "model/timeline.h"

/*
 * Events in the order of their start, for the caller to free: samples, lock waits, and where there are no samples, the
 * pieces of each call that its callees leave. A piece is a TIMELINE_CALL; the first of a call has a `detail` of 1.
 */
struct timeline_work {
    struct timeline_event *events;
    size_t count;
};
prof_status timeline_work_find(const prof_profile *profile, struct timeline_work *work);

/* How much of its time falls in the range. A sample stands for its moment, so that is all or nothing. */
uint64_t work_within(const struct timeline_event *event, struct time_range range);

/* Whether events have it. Others, such as the heap's, exist only as totals. */
bool timeline_has_metric(const prof_profile *profile, prof_metric id);

/* A new profile of the work in a range, and with `only_slow`, inside slow blocks. `*result` is NULL on failure. */
prof_status timeline_select(const prof_profile *profile, struct time_range range, bool only_slow,
                            prof_profile **result);
