/* The one table of metrics, and finding them in a profile. */
#pragma once
#include "model/profile.h"

/* What the periods of one process come to when they are merged. Different processes always add up. */
enum aggregation {
    AGGREGATE_SUM,
    AGGREGATE_LATEST,  /* a gauge: the last period's values */
    AGGREGATE_HIGHEST, /* a gauge: the values of the period with the highest total */
};

/* What a value on a stack belongs to. */
enum metric_attribution {
    ATTRIBUTE_TO_LINE,       /* the line that ran */
    ATTRIBUTE_TO_ENTRY,      /* the entries into a function, which has no lines, and no share in its callees' */
    ATTRIBUTE_TO_ALLOCATION, /* the call of the allocator */
    ATTRIBUTE_TO_LOCK,       /* the call that took or released a lock */
};

/* The names of a pprof sample type. Stored files depend on them. */
struct sample_type_names {
    const char *pprof;
    const char *datadog; /* NULL if Datadog has no place for the metric */
    prof_clock clock;    /* 0 for any */
};

#define MAX_SAMPLE_TYPE_NAMES 3

/* A new metric is a value of prof_metric and one of these. Nothing else lists the metrics. */
struct metric_descriptor {
    const char *name;  /* as the `metric` option spells it */
    const char *title; /* for people, in lower case */
    enum unit unit;
    enum aggregation aggregation;
    enum metric_attribution attribution;
    bool is_waiting;       /* its thread was waiting, on either clock */
    bool follows_clock;    /* it means one thing on the CPU clock and another on the wall clock */
    bool leaves_out_check; /* a test's assertions would swamp it */

    uint32_t collect;      /* the PROF_COLLECT_ bit that it comes with */
    prof_mode not_in_mode; /* or 0 */
    const char *setting;   /* those two in words */

    prof_metric count;        /* what counts the events behind an amount, such as blocks for bytes; or 0 */
    const char *count_header; /* of a count's column in a table */

    /* The first that fits the clock is written, and all are read. */
    struct sample_type_names types[MAX_SAMPLE_TYPE_NAMES];
    const char *period_type, *period_unit; /* pprof merges only files that agree on these; NULL is the clock */

    struct {
        const char *profile;              /* metrics that share this go in one request; NULL if it is not sent */
        const char *display_name, *units; /* for a sample type that the server would not know by its name */
    } pyroscope;
};

/* Never NULL: an invalid id, or the 0 of a foreign metric, gets a plain sum that is called "unknown". */
const struct metric_descriptor *metric_describe(prof_metric id);

bool metric_exists(prof_metric id);

#define FOR_EACH_METRIC(id) for (prof_metric id = (prof_metric)1; metric_exists(id); (id)++)

static inline const char *metric_name(prof_metric id)
{
    return metric_describe(id)->name;
}

static inline enum unit metric_unit(prof_metric id)
{
    return metric_describe(id)->unit;
}

/* Whether a session with these settings collects it. */
bool metric_is_collected(prof_metric id, uint32_t collect, prof_mode mode);

/* A foreign metric with this after the name of another counts the samples behind that one. */
#define SAMPLES_SUFFIX "_samples"

/* "allocated bytes"; a foreign metric's is its name. */
const char *metric_title(const struct metric *metric);

/* The metric's index in the profile, or NO_METRIC. */
#define NO_METRIC SIZE_MAX
size_t profile_metric_index(const prof_profile *profile, prof_metric id);

/* The same with an error: PROF_ERR_UNAVAILABLE if it wasn't collected, PROF_ERR_INVALID if there is no such metric. */
prof_status profile_require_metric(const prof_profile *profile, prof_metric id, size_t *index);
prof_status profile_find_metric(const prof_profile *profile, const char *name, size_t *index);

/* The index of the metric that counts the events behind the one at `metric`, such as calls for time; or NO_METRIC. */
size_t profile_count_metric(const prof_profile *profile, size_t metric);

/* The same, but never the calls. */
size_t profile_samples_metric(const prof_profile *profile, size_t metric);

/* Makes `wanted` the default metric, or if the profile lacks that, the first of the table that it has. */
void profile_choose_default_metric(prof_profile *profile, prof_metric wanted);

bool profile_has_gauges(const prof_profile *profile);

/* Whether it has the same metric as another profile's, be that a foreign one. */
bool profile_holds_metric(const prof_profile *profile, const struct metric *metric);

/* The sum over all samples. 0 for an index that the profile lacks, such as NO_METRIC. */
uint64_t profile_sum(const prof_profile *profile, size_t metric);
uint64_t profile_sum_by_id(const prof_profile *profile, prof_metric id);
