/* A budget on its way to a verdict. */
#pragma once
#include "testing/interval.h"

struct budget {
    const prof_profile *profile;
    const char *function;
    prof_metric metric;
    bool is_share;
    double percent;
    uint64_t limit; /* of a share, once the total is known */

    struct attribution attribution;
    bool is_sampled;
    struct interval interval;
};

/* Each fails if the budget could pass by accident: before anything is added up, and once it seems to hold. */
prof_status budget_check_request(const struct budget *budget);
prof_status budget_check_result(const struct budget *budget);

/* Sets the last error to the whole message for a failure, of at most 3,500 bytes. */
void budget_explain(const struct budget *budget, prof_status status);
