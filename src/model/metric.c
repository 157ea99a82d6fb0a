#include "model/metric.h"

#include <string.h>

#include "base/buffer.h"

const struct metric_kind metric_kinds[LAST_METRIC + 1] = {
    {"unknown", "unknown", UNIT_COUNT, ""},
    [PROF_METRIC_TIME] = {"time", "time", UNIT_NANOSECONDS, "collect=time"},
    [PROF_METRIC_SAMPLES] = {"samples", "samples", UNIT_COUNT, "collect=time and mode=sample"},
    [PROF_METRIC_CALLS] = {"calls", "calls", UNIT_COUNT,
                           "mode=count or mode=trace, in code built with -finstrument-functions"},
    [PROF_METRIC_ALLOC_BYTES] = {"alloc_bytes", "allocated bytes", UNIT_BYTES, "collect=heap"},
    [PROF_METRIC_ALLOC_COUNT] = {"alloc_count", "allocated blocks", UNIT_COUNT, "collect=heap"},
    [PROF_METRIC_LIVE_BYTES] = {"live_bytes", "live bytes", UNIT_BYTES, "collect=heap"},
    [PROF_METRIC_LIVE_COUNT] = {"live_count", "live blocks", UNIT_COUNT, "collect=heap"},
    [PROF_METRIC_LOCK_WAIT] = {"lock_wait", "lock wait", UNIT_NANOSECONDS, "collect=locks"},
    [PROF_METRIC_LOCK_COUNT] = {"lock_count", "lock waits", UNIT_COUNT, "collect=locks"},
};

static bool is_valid(prof_metric id)
{
    return id >= PROF_METRIC_TIME && id <= LAST_METRIC;
}

const char *metric_name(prof_metric id)
{
    return metric_kinds[is_valid(id) ? id : 0].name;
}

enum unit metric_unit(prof_metric id)
{
    return metric_kinds[is_valid(id) ? id : 0].unit;
}

/* 0 if no metric has the name. */
static prof_metric metric_by_name(const char *name)
{
    for (prof_metric id = PROF_METRIC_TIME; id <= LAST_METRIC; id++)
        if (strcmp(metric_kinds[id].name, name) == 0)
            return id;
    return 0;
}

const char *metric_title(const struct metric *metric)
{
    return is_valid(metric->id) ? metric_kinds[metric->id].title : metric->name;
}

size_t profile_metric_index(const prof_profile *profile, prof_metric id)
{
    for (size_t i = 0; i < profile->metric_count; i++)
        if (profile->metrics[i].id == id)
            return i;
    return NO_METRIC;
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
    if (!is_valid(id))
        return fail(PROF_ERR_INVALID, "%d is not a metric; use one of the PROF_METRIC_ values", (int)id);
    *index = profile_metric_index(profile, id);
    if (*index != NO_METRIC)
        return PROF_OK;
    set_error("The metric %s was not collected in this profile; it needs %s", metric_name(id),
              metric_kinds[id].setting);
    add_what_it_holds_to_error(profile);
    return PROF_ERR_UNAVAILABLE;
}

prof_status profile_find_metric(const prof_profile *profile, const char *name, size_t *index)
{
    for (*index = 0; *index < profile->metric_count; ++*index)
        if (strcmp(profile->metrics[*index].name, name) == 0)
            return PROF_OK;
    if (metric_by_name(name))
        return profile_require_metric(profile, metric_by_name(name), index);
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
