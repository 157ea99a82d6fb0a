/* The verdict on a budget, which holds only if the profile shows that it does. */
#include "testing/budget.h"

#include <stdlib.h>

#include "model/lookup.h"
#include "model/metric.h"
#include "prof_test.h"
#include "session/api_call.h"

/* With fewer, the interval's own formula is not to be trusted. */
#define MIN_SAMPLES_TO_EXCEED 10

static prof_status measure(struct budget *budget)
{
    const prof_profile *profile = budget->profile;
    bool *chosen = NULL;
    prof_status status = budget->function ? profile_find_function(profile, budget->function, &chosen) : PROF_OK;
    /* It may have spent nothing. Whether it exists is for budget_check_result. */
    if (status == PROF_ERR_INVALID && !profile_has_function(profile, budget->function))
        status = (chosen = calloc(profile->function_count, sizeof *chosen)) ? PROF_OK : fail_no_memory();
    if (status == PROF_OK)
        status =
            attribution_add_up(profile, chosen, profile_metric_index(profile, budget->metric), &budget->attribution);
    free(chosen);
    return status;
}

static prof_status judge(struct budget *budget)
{
    if (!budget->profile)
        return fail(PROF_ERR_INVALID,
                    "The profile is NULL: its session was refused or failed, or its scope is still open");
    budget->is_sampled =
        budget->metric == PROF_METRIC_TIME && profile_metric_index(budget->profile, PROF_METRIC_SAMPLES) != NO_METRIC;
    prof_status status = budget_check_request(budget);
    if (status != PROF_OK || (status = measure(budget)) != PROF_OK)
        return status;
    const struct attribution *attribution = &budget->attribution;
    if (budget->is_share)
        budget->limit = (uint64_t)((long double)attribution->total * budget->percent / 100);
    /* The whole profile's time is from the clocks, however it was shared out. */
    budget->interval = budget->is_sampled && budget->function ? interval_of_sampled_time(attribution)
                                                              : interval_of_exact_figure(attribution);
    bool can_exceed = !budget->interval.is_estimate || budget->interval.samples >= MIN_SAMPLES_TO_EXCEED;
    return can_exceed && budget->interval.low > (double)budget->limit ? PROF_ERR_OVER_BUDGET
                                                                      : budget_check_result(budget);
}

static prof_status check_budget(struct budget *budget)
{
    prof_status status = judge(budget);
    if (status != PROF_OK)
        budget_explain(budget, status);
    free(budget->attribution.classes);
    return status;
}

/* The caller's framework reports a failure, so these two don't log it. */
ENTRY_POINT prof_status prof_budget_le(const prof_profile *profile, const char *function, prof_metric metric,
                                       uint64_t limit)
{
    struct api_call entry = api_enter();
    prof_status status = check_budget(&(struct budget){profile, function, metric, .limit = limit});
    api_leave(entry, PROF_OK);
    return status;
}

ENTRY_POINT prof_status prof_budget_percent_le(const prof_profile *profile, const char *function, prof_metric metric,
                                               double percent)
{
    struct api_call entry = api_enter();
    prof_status status = check_budget(&(struct budget){profile, function, metric, true, .percent = percent});
    api_leave(entry, PROF_OK);
    return status;
}
