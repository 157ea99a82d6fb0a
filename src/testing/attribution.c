#include "testing/attribution.h"

#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/text.h"
#include "model/lookup.h"
#include "model/metric.h"

static bool is_in_shared_check(const prof_profile *profile, uint32_t function)
{
    return starts_with(path_file_name(profile->modules[profile->functions[function].module].path), "libcheck.so");
}

bool is_test_runner(const prof_profile *profile, uint32_t function)
{
    const char *name = profile->functions[function].name;
    return starts_with(name, "srunner_run") || starts_with(name, "tcase_run_");
}

/* In a static Check. A passing assertion calls _mark_point, which jumps to send_loc_info. */
static bool is_bookkeeping(const struct function *function)
{
    static const char *const names[] = {"_mark_point", "send_loc_info", "send_ctx_info", "tcase_fn_start"};
    const char *file = path_file_name(function->file);
    for (size_t index = 0; index < ARRAY_LENGTH(names); index++)
        if (strcmp(function->name, names[index]) == 0)
            return !*file || strcmp(file, "check.c") == 0 || strcmp(file, "check_msg.c") == 0;
    return false;
}

static bool is_gap(const struct function *function)
{
    return strcmp(function->name, TRUNCATED_NAME) == 0 || strcmp(function->name, OVERFLOW_NAME) == 0 ||
           strcmp(function->name, UNSAMPLED_NAME) == 0;
}

/* A shared Check hides the names of its parts. Any call into it is its own work, but for the one that runs tests. */
static bool enters_check(const prof_profile *profile, uint32_t node)
{
    uint32_t function = node_function(profile, node), caller = node_function(profile, profile->nodes[node].parent);
    return is_bookkeeping(&profile->functions[function]) ||
           (is_in_shared_check(profile, function) && !is_test_runner(profile, function) && caller != 0 &&
            !is_in_shared_check(profile, caller) && !is_gap(&profile->functions[caller]));
}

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
    return is_gap(&profile->functions[function]) ? COST_UNKNOWN : COST_OTHER;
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
