/* Telling the work of Check, the test framework, from that of the code under test. */
#pragma once
#include "model/profile.h"

/* Whether the function is a part of Check that runs tests. */
bool is_test_runner(const prof_profile *profile, uint32_t function);

/* Whether it is a marker such as [truncated], which stands for callers that are not known. */
bool is_missing_callers(const struct function *function);

/* Whether Check's own work begins at this node. */
bool enters_check(const prof_profile *profile, uint32_t node);

/* Takes that work out of the metrics whose descriptors ask for it. Budgets leave it out of every metric. */
prof_status profile_leave_out_check(prof_profile *profile);
