#include "model/query.h"

#include <stdlib.h>

#include "base/error.h"
#include "model/lookup.h"
#include "model/metric.h"
#include "model/nodes.h"

static prof_status sum_function(const prof_profile *profile, const bool *chosen, size_t metric, bool with_callees,
                                uint64_t *sum)
{
    bool *under = with_callees ? nodes_under(profile, chosen) : NULL;
    if (with_callees && !under)
        return fail_no_memory();
    for (size_t i = 0; i < profile->sample_count; i++) {
        uint32_t node = profile->samples[i].node;
        if (with_callees ? under[node] : chosen[node_function(profile, node)])
            *sum = add_capped(*sum, profile->metrics[metric].values[i]);
    }
    free(under);
    return PROF_OK;
}

bool profile_is_probed(const prof_profile *profile)
{
    return profile->probe_count > 0 ||
           (profile->heading.mode == PROF_MODE_SAMPLE && profile_metric_index(profile, PROF_METRIC_CALLS) != NO_METRIC);
}

prof_status profile_check_counted(const prof_profile *profile, const bool *chosen)
{
    bool is_counted = !profile_is_probed(profile);
    for (const struct probe *probe = profile->probes; probe && probe < profile->probes + profile->probe_count;
         probe++) {
        if (chosen[probe->function] && *probe->refusal)
            return fail(PROF_ERR_UNAVAILABLE,
                        "The function could not be probed, because %s; build with -finstrument-functions to count it",
                        probe->refusal);
        is_counted |= chosen[probe->function];
    }
    if (!is_counted)
        return fail(PROF_ERR_UNAVAILABLE, "The function had no probe, so its calls were not counted; name it in the "
                                          "option probe, and mark it __attribute__((noinline))");
    return PROF_OK;
}

static prof_status query(const prof_profile *profile, const char *function, prof_metric id, bool with_callees,
                         uint64_t *value)
{
    if (!value)
        return fail(PROF_ERR_INVALID, "The pointer for the value is NULL");
    *value = 0;
    if (!profile)
        return fail(PROF_ERR_INVALID, "The profile is NULL: its session was refused, failed, or has not ended yet");
    size_t metric;
    prof_status status = profile_require_metric(profile, id, &metric);
    if (status != PROF_OK)
        return status;
    if (!function) {
        *value = profile_sum(profile, metric);
        return PROF_OK;
    }
    bool *chosen;
    status = profile_find_function(profile, function, &chosen);
    if (status == PROF_OK && id == PROF_METRIC_CALLS)
        status = profile_check_counted(profile, chosen);
    if (status == PROF_OK)
        status = sum_function(profile, chosen, metric, with_callees, value);
    free(chosen);
    return status;
}

prof_status profile_total(const prof_profile *profile, const char *function, prof_metric metric, uint64_t *value)
{
    return query(profile, function, metric, metric_describe(metric)->attribution != ATTRIBUTE_TO_ENTRY, value);
}

prof_status profile_self(const prof_profile *profile, const char *function, prof_metric metric, uint64_t *value)
{
    return query(profile, function, metric, false, value);
}
