/* Adding one profile to another. */
#pragma once
#include "model/profile.h"

/*
 * Sums add up, gauges only across processes, and what the headings disagree on becomes unknown. An `into` fresh from
 * profile_create becomes a copy. PROF_ERR_INVALID, with `into` unchanged, if one holds CPU time and the other wall
 * time.
 */
prof_status profile_merge(prof_profile *into, const prof_profile *from);

/* The same for headings alone, where `into` has one already. */
void profile_merge_heading(prof_profile *into, const struct heading *other);

/* Where `other` has a foreign count with fractions, the same count in whole numbers takes that unit, if it fits. */
void profile_match_fractions(prof_profile *profile, const prof_profile *other);

/* The check of the clocks alone. */
prof_status profile_check_same_clock(const prof_profile *a, const prof_profile *b);
