#include "testing/attribution.h"

#include <stdlib.h>
#include <string.h>

#include "model/lookup.h"
#include "model/metric.h"

/* Calls are not handed up to the callers, so only those that lost their own function are in doubt. */
static enum cost_class classify(const struct attribution *attribution, const bool *chosen, uint32_t node)
{
    const prof_profile *profile = attribution->profile;
    enum cost_class above = attribution->classes[profile->nodes[node].parent];
    uint32_t function = node_function(profile, node);
    if (above == COST_FRAMEWORK || enters_check(profile, node))
        return COST_FRAMEWORK;
    if (!chosen || chosen[function])
        return COST_FUNCTION;
    if (above != COST_OTHER && attribution->metric->id != PROF_METRIC_CALLS)
        return above;
    return is_missing_callers(&profile->functions[function]) ? COST_UNKNOWN : COST_OTHER;
}

prof_status attribution_add_up(const prof_profile *profile, const bool *chosen, size_t metric,
                               struct attribution *attribution)
{
    *attribution = (struct attribution){.profile = profile, .metric = &profile->metrics[metric]};
    enum cost_class *classes = attribution->classes = calloc(profile->node_count, sizeof *classes);
    if (!classes)
        return fail_no_memory();
    for (uint32_t node = 1; node < profile->node_count; node++) {
        classes[node] = classify(attribution, chosen, node);
        if (chosen && chosen[node_function(profile, node)])
            attribution->function = node_function(profile, node);
    }
    size_t calls = profile_metric_index(profile, PROF_METRIC_CALLS);
    uint64_t sums[COST_FRAMEWORK + 1] = {0};
    for (size_t index = 0; index < profile->sample_count; index++) {
        uint32_t node = profile->samples[index].node;
        /* An inferred stack is no proof that the function was not on it. */
        enum cost_class class =
            classes[node] == COST_OTHER && sample_is_inferred(profile, index) ? COST_UNKNOWN : classes[node];
        sums[class] = add_capped(sums[class], attribution->metric->values[index]);
        if (calls != NO_METRIC && (!chosen || chosen[node_function(profile, node)]))
            attribution->calls = add_capped(attribution->calls, profile->metrics[calls].values[index]);
    }
    attribution->spent = sums[COST_FUNCTION];
    attribution->unknown = sums[COST_UNKNOWN];
    attribution->total = add_capped(add_capped(attribution->spent, attribution->unknown), sums[COST_OTHER]);
    return PROF_OK;
}
