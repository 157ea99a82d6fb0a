/* A profile without some functions, whose cost goes to their callers. */
#pragma once
#include "model/profile.h"

/*
 * Sets `hidden`, which has an item for each function, for those that the pattern names: as profile_match_functions
 * takes a name, or else with the shell's wildcards in the name or the file. PROF_ERR_INVALID if it names none.
 */
prof_status hide_choose(const prof_profile *profile, const char *pattern, bool *hidden);

/*
 * What a hidden function called now hangs from its caller. Its own calls and their durations are dropped, and cost that
 * has no caller left is [unknown]. Metrics keep their indices. `*result` is NULL on failure.
 */
prof_status profile_hide(const prof_profile *profile, const bool *hidden, prof_profile **result);
