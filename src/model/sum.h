/*
 * The sum of any number of profiles, in memory that grows only with the variety of their stacks. Past the limits below,
 * the cheapest processes are pooled by program and the cheapest threads by name, and the oldest events are dropped.
 */
#pragma once
#include "model/profile.h"
#include "model/table.h"

#define SUM_MOST_PROCESSES 2000
#define SUM_MOST_POOLS 500
#define SUM_MOST_THREADS 10000
#define SUM_MOST_EVENTS 2000000
#define SUM_MOST_SLOW_BLOCKS 1000

/* Start from {0}. */
struct profile_sum {
    prof_profile *total;
    prof_profile *batch; /* the newest, which join the total together: a merge takes time for all that is there */
    size_t batch_count;
    struct table pooled_keys;
};

/* Takes the profile, even on failure, which is as from profile_merge. The sum of one is that one, as it is. */
prof_status profile_sum_add(struct profile_sum *sum, prof_profile *profile);

/* Hands over the total, and frees the rest. `*total` is NULL on failure, and if nothing was added. */
prof_status profile_sum_finish(struct profile_sum *sum, prof_profile **total);

void profile_sum_free(struct profile_sum *sum);

/* Pools all but the `most` costliest threads by name. It may replace the profile, but not on failure. */
prof_status profile_pool_threads(prof_profile **profile, size_t most);
