/* The work of prof_profile_total and prof_profile_self: the same contract, NULL arguments included, with no logging. */
#pragma once
#include "prof.h"

prof_status profile_total(const prof_profile *profile, const char *function, prof_metric metric, uint64_t *value);
prof_status profile_self(const prof_profile *profile, const char *function, prof_metric metric, uint64_t *value);
