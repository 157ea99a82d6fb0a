/* The one table of metrics, and finding them in a profile. */
#pragma once
#include "model/profile.h"

struct metric_kind {
    const char *name;  /* as the `metric` option spells it */
    const char *title; /* for people, in lower case */
    enum unit unit;
    const char *setting; /* what makes a session collect it */
};

/* Indexed by prof_metric, so from 1. Row 0 stands for an invalid one. */
#define LAST_METRIC PROF_METRIC_LOCK_COUNT
extern const struct metric_kind metric_kinds[LAST_METRIC + 1];

const char *metric_name(prof_metric id);
enum unit metric_unit(prof_metric id);

/* "allocated bytes"; a foreign metric's is its name. */
const char *metric_title(const struct metric *metric);

/* The metric's index in the profile, or NO_METRIC. */
#define NO_METRIC SIZE_MAX
size_t profile_metric_index(const prof_profile *profile, prof_metric id);

/* The same with an error: PROF_ERR_UNAVAILABLE if it wasn't collected, PROF_ERR_INVALID if there is no such metric. */
prof_status profile_require_metric(const prof_profile *profile, prof_metric id, size_t *index);
prof_status profile_find_metric(const prof_profile *profile, const char *name, size_t *index);

/* Whether it has the same metric as another profile's, be that a foreign one. */
bool profile_holds_metric(const prof_profile *profile, const struct metric *metric);

/* The sum over all samples. 0 for an index that the profile lacks, such as NO_METRIC. */
uint64_t profile_sum(const prof_profile *profile, size_t metric);
uint64_t profile_sum_by_id(const prof_profile *profile, prof_metric id);
