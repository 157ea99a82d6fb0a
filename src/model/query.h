/* The work of prof_profile_total and prof_profile_self: the same contract, NULL arguments included, with no logging. */
#pragma once
#include "prof.h"

prof_status profile_total(const prof_profile *profile, const char *function, prof_metric metric, uint64_t *value);
prof_status profile_self(const prof_profile *profile, const char *function, prof_metric metric, uint64_t *value);

/* Whether its calls were counted by probes, and so only those of some functions. */
bool profile_is_probed(const prof_profile *profile);

/* PROF_ERR_UNAVAILABLE, with the cause, if it is and the chosen function is not among them. */
prof_status profile_check_counted(const prof_profile *profile, const bool *chosen);
