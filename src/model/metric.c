#include "model/metric.h"

#include <string.h>

#include "base/array.h"
#include "base/buffer.h"
#include "base/text.h"

/* What the metrics of one collector share. The period types are those of Go's runtime. */
#define OF_HEAP                                                                                      \
    .collect = PROF_COLLECT_HEAP, .setting = "collect=heap", .attribution = ATTRIBUTE_TO_ALLOCATION, \
    .period_type = "space", .period_unit = "bytes"
#define OF_LOCKS                                                                                 \
    .collect = PROF_COLLECT_LOCKS, .setting = "collect=locks", .attribution = ATTRIBUTE_TO_LOCK, \
    .period_type = "contentions", .period_unit = "count"

#define ANY_CLOCK 0

/* clang-format off */
static const struct metric_descriptor descriptors[] = {
    {"unknown", "unknown", UNIT_COUNT, .setting = ""},
    [PROF_METRIC_TIME] = {
        "time", "time", UNIT_NANOSECONDS, .follows_clock = true, .count = PROF_METRIC_SAMPLES,
        .collect = PROF_COLLECT_TIME, .setting = "collect=time",
        .types = {{"cpu", "cpu-time", PROF_CLOCK_CPU}, {"wall", "wall-time", PROF_CLOCK_WALL},
                  {"time", "cpu-time", ANY_CLOCK}},
        .pyroscope.profile = "time"},
    [PROF_METRIC_SAMPLES] = {
        "samples", "samples", UNIT_COUNT, .follows_clock = true, .count_header = "samples",
        .collect = PROF_COLLECT_TIME, .not_in_mode = PROF_MODE_TRACE, .setting = "collect=time and mode=sample",
        .types = {{"samples", "wall-samples", PROF_CLOCK_WALL}, {"samples", "cpu-samples", ANY_CLOCK}},
        .pyroscope.profile = "time"},
    [PROF_METRIC_CALLS] = {
        "calls", "calls", UNIT_COUNT, .attribution = ATTRIBUTE_TO_ENTRY, .count_header = "ncalls",
        .collect = PROF_COLLECT_TIME, .not_in_mode = PROF_MODE_SAMPLE,
        .setting = "mode=count or mode=trace, in code built with -finstrument-functions, or else probe=FUNCTION",
        .types = {{"calls", "calls", ANY_CLOCK}},
        .pyroscope.profile = "time"},
    [PROF_METRIC_ALLOC_BYTES] = {
        "alloc_bytes", "allocated bytes", UNIT_BYTES, OF_HEAP, .count = PROF_METRIC_ALLOC_COUNT,
        .types = {{"alloc_space", "alloc-space", ANY_CLOCK}},
        .pyroscope.profile = "memory"},
    [PROF_METRIC_ALLOC_COUNT] = {
        "alloc_count", "allocated blocks", UNIT_COUNT, OF_HEAP, .count_header = "blocks",
        .types = {{"alloc_objects", "alloc-samples", ANY_CLOCK}},
        .pyroscope.profile = "memory"},
    [PROF_METRIC_LIVE_BYTES] = {
        "live_bytes", "live bytes", UNIT_BYTES, AGGREGATE_LATEST, OF_HEAP, .count = PROF_METRIC_LIVE_COUNT,
        .types = {{"inuse_space", "inuse-space", ANY_CLOCK}, {"space", "space", ANY_CLOCK}},
        .pyroscope.profile = "memory"},
    [PROF_METRIC_LIVE_COUNT] = {
        "live_count", "live blocks", UNIT_COUNT, AGGREGATE_LATEST, OF_HEAP, .count_header = "blocks",
        .types = {{"inuse_objects", "inuse-objects", ANY_CLOCK}, {"objects", "objects", ANY_CLOCK}},
        .pyroscope.profile = "memory"},
    [PROF_METRIC_LOCK_WAIT] = {
        "lock_wait", "lock wait time", UNIT_NANOSECONDS, OF_LOCKS, .is_waiting = true, .count = PROF_METRIC_LOCK_COUNT,
        .types = {{"delay", "lock-acquire-wait", ANY_CLOCK}},
        .pyroscope = {"mutex", "mutex_duration", "lock_nanoseconds"}},
    [PROF_METRIC_LOCK_COUNT] = {
        "lock_count", "number of lock waits", UNIT_COUNT, OF_LOCKS, .is_waiting = true, .count_header = "waits",
        .types = {{"contentions", "lock-acquire", ANY_CLOCK}},
        .pyroscope = {"mutex", "mutex_count", "lock_samples"}},
    [PROF_METRIC_INSTRUCTIONS] = {
        "instructions", "instructions", UNIT_COUNT, .leaves_out_check = true, .collect = PROF_COLLECT_INSTRUCTIONS,
        .setting = "collect=instructions", .types = {{"instructions", NULL, ANY_CLOCK}}},
    [PROF_METRIC_PEAK_BYTES] = {
        "peak_bytes", "bytes at the peak", UNIT_BYTES, AGGREGATE_HIGHEST, OF_HEAP,
        .types = {{"peak_space", NULL, ANY_CLOCK}}},
    [PROF_METRIC_TEMPORARY_COUNT] = {
        "temporary_count", "temporary blocks", UNIT_COUNT, OF_HEAP, .types = {{"temporary_objects", NULL, ANY_CLOCK}}},
    [PROF_METRIC_LOCK_BLAME] = {
        "lock_blame", "lock wait caused", UNIT_NANOSECONDS, OF_LOCKS, .is_waiting = true,
        .types = {{"delay_caused", NULL, ANY_CLOCK}}},
};
/* clang-format on */

bool metric_exists(prof_metric id)
{
    return id > 0 && id < ARRAY_LENGTH(descriptors);
}

const struct metric_descriptor *metric_describe(prof_metric id)
{
    return &descriptors[metric_exists(id) ? id : 0];
}

bool metric_is_collected(prof_metric id, uint32_t collect, prof_mode mode)
{
    return (collect & metric_describe(id)->collect) && mode != metric_describe(id)->not_in_mode;
}

const char *metric_title(const struct metric *metric)
{
    return metric->id ? metric_describe(metric->id)->title : metric->name;
}

size_t profile_metric_index(const prof_profile *profile, prof_metric id)
{
    for (size_t i = 0; i < profile->metric_count; i++)
        if (profile->metrics[i].id == id)
            return i;
    return NO_METRIC;
}

size_t profile_samples_metric(const prof_profile *profile, size_t metric)
{
    const struct metric *amount = &profile->metrics[metric];
    if (amount->id) {
        prof_metric count = metric_describe(amount->id)->count;
        return count ? profile_metric_index(profile, count) : NO_METRIC;
    }
    for (size_t i = 0; metric < profile->metric_count && i < profile->metric_count; i++) {
        const char *rest = after_prefix(profile->metrics[i].name, amount->name);
        if (rest && strcmp(rest, SAMPLES_SUFFIX) == 0)
            return i;
    }
    return NO_METRIC;
}

/* Exact calls say more about time than its samples do. In callgrind's files they go with the instructions. */
size_t profile_count_metric(const prof_profile *profile, size_t metric)
{
    prof_metric id = profile->metrics[metric].id;
    bool stands_for_time = (id == 0 || id == PROF_METRIC_INSTRUCTIONS) && metric == profile->default_metric &&
                           profile_metric_index(profile, PROF_METRIC_TIME) == NO_METRIC;
    size_t calls =
        id == PROF_METRIC_TIME || stands_for_time ? profile_metric_index(profile, PROF_METRIC_CALLS) : NO_METRIC;
    return calls != NO_METRIC ? calls : profile_samples_metric(profile, metric);
}

void profile_choose_default_metric(prof_profile *profile, prof_metric wanted)
{
    size_t index = wanted ? profile_metric_index(profile, wanted) : NO_METRIC;
    FOR_EACH_METRIC(id)
        if (index == NO_METRIC)
            index = profile_metric_index(profile, id);
    profile->default_metric = index == NO_METRIC ? 0 : index;
}

bool profile_has_gauges(const prof_profile *profile)
{
    for (size_t i = 0; i < profile->metric_count; i++)
        if (metric_describe(profile->metrics[i].id)->aggregation != AGGREGATE_SUM)
            return true;
    return false;
}

bool profile_holds_metric(const prof_profile *profile, const struct metric *metric)
{
    for (const struct metric *own = profile->metrics; own < profile->metrics + profile->metric_count; own++)
        if (own->id == metric->id && own->unit == metric->unit && strcmp(own->name, metric->name) == 0)
            return true;
    return false;
}

static void add_what_it_holds_to_error(const prof_profile *profile)
{
    struct buffer names = {0};
    for (size_t i = 0; i < profile->metric_count; i++)
        buffer_printf(&names, "%s%s", i ? ", " : "", profile->metrics[i].name);
    set_error("%s. It holds %s", prof_last_error(), names.size ? buffer_text(&names) : "no metric");
    buffer_free(&names);
}

prof_status profile_require_metric(const prof_profile *profile, prof_metric id, size_t *index)
{
    if (!metric_exists(id))
        return fail(PROF_ERR_INVALID, "%d is not a metric; use one of the PROF_METRIC_ values", (int)id);
    *index = profile_metric_index(profile, id);
    if (*index != NO_METRIC)
        return PROF_OK;
    set_error("The metric %s was not collected in this profile; it needs %s", metric_name(id),
              metric_describe(id)->setting);
    add_what_it_holds_to_error(profile);
    return PROF_ERR_UNAVAILABLE;
}

prof_status profile_find_metric(const prof_profile *profile, const char *name, size_t *index)
{
    for (*index = 0; *index < profile->metric_count; ++*index)
        if (strcmp(profile->metrics[*index].name, name) == 0)
            return PROF_OK;
    FOR_EACH_METRIC(id)
        if (strcmp(metric_name(id), name) == 0)
            return profile_require_metric(profile, id, index);
    set_error("The profile has no metric named \"%s\"", name);
    add_what_it_holds_to_error(profile);
    return PROF_ERR_INVALID;
}

uint64_t profile_sum(const prof_profile *profile, size_t metric)
{
    uint64_t sum = 0;
    for (size_t i = 0; metric < profile->metric_count && i < profile->sample_count; i++)
        sum = add_capped(sum, profile->metrics[metric].values[i]);
    return sum;
}

uint64_t profile_sum_by_id(const prof_profile *profile, prof_metric id)
{
    return profile_sum(profile, profile_metric_index(profile, id));
}
