#include "model/check_frames.h"

#include <stdlib.h>

#include "base/array.h"
#include "base/error.h"
#include "base/text.h"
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

bool is_missing_callers(const struct function *function)
{
    return strcmp(function->name, TRUNCATED_NAME) == 0 || strcmp(function->name, OVERFLOW_NAME) == 0 ||
           strcmp(function->name, UNSAMPLED_NAME) == 0 || strcmp(function->name, STILL_HELD_NAME) == 0 ||
           strcmp(function->name, UNKNOWN_HOLDER_NAME) == 0;
}

/* A shared Check hides the names of its parts. Any call into it is its own work, but for the one that runs tests. */
bool enters_check(const prof_profile *profile, uint32_t node)
{
    uint32_t function = node_function(profile, node), caller = node_function(profile, profile->nodes[node].parent);
    return is_bookkeeping(&profile->functions[function]) ||
           (is_in_shared_check(profile, function) && !is_test_runner(profile, function) && caller != 0 &&
            !is_in_shared_check(profile, caller) && !is_missing_callers(&profile->functions[caller]));
}

prof_status profile_leave_out_check(prof_profile *profile)
{
    for (const struct metric *metric = profile->metrics; metric < profile->metrics + profile->metric_count; metric++) {
        if (!metric_describe(metric->id)->leaves_out_check)
            continue;
        bool *is_checks = calloc(profile->node_count, sizeof *is_checks);
        if (!is_checks)
            return fail_no_memory();
        for (uint32_t node = 1; node < profile->node_count; node++)
            is_checks[node] = is_checks[profile->nodes[node].parent] || enters_check(profile, node);
        for (size_t index = 0; index < profile->sample_count; index++)
            metric->values[index] = is_checks[profile->samples[index].node] ? 0 : metric->values[index];
        free(is_checks);
    }
    return PROF_OK;
}
