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
static enum payer find_payer(const struct attribution *spending, const bool *chosen, uint32_t node)
{
    const prof_profile *profile = spending->profile;
    enum payer above = spending->payers[profile->nodes[node].parent];
    uint32_t function = node_function(profile, node);
    if (above == PAYER_FRAMEWORK || enters_check(profile, node))
        return PAYER_FRAMEWORK;
    if (!chosen || chosen[function])
        return PAYER_FUNCTION;
    if (above != PAYER_OTHER && spending->metric->id != PROF_METRIC_CALLS)
        return above;
    return is_gap(&profile->functions[function]) ? PAYER_UNKNOWN : PAYER_OTHER;
}

prof_status attribution_add_up(const prof_profile *profile, const bool *chosen, size_t metric,
                               struct attribution *spending)
{
    *spending = (struct attribution){.profile = profile, .metric = &profile->metrics[metric]};
    enum payer *payers = spending->payers = calloc(profile->node_count, sizeof *payers);
    if (!payers)
        return fail_no_memory();
    for (uint32_t node = 1; node < profile->node_count; node++) {
        payers[node] = find_payer(spending, chosen, node);
        if (chosen && chosen[node_function(profile, node)])
            spending->function = node_function(profile, node);
    }
    size_t calls = profile_metric_index(profile, PROF_METRIC_CALLS);
    uint64_t sums[PAYER_FRAMEWORK + 1] = {0};
    for (size_t index = 0; index < profile->sample_count; index++) {
        uint32_t node = profile->samples[index].node;
        sums[payers[node]] = add_capped(sums[payers[node]], spending->metric->values[index]);
        if (calls != NO_METRIC && (!chosen || chosen[node_function(profile, node)]))
            spending->calls = add_capped(spending->calls, profile->metrics[calls].values[index]);
    }
    spending->spent = sums[PAYER_FUNCTION];
    spending->unknown = sums[PAYER_UNKNOWN];
    spending->total = add_capped(add_capped(spending->spent, spending->unknown), sums[PAYER_OTHER]);
    return PROF_OK;
}
