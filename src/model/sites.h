/* Where a program allocated or locked. In C++ the innermost frame is nearly always std::allocator's or std::mutex's. */
#pragma once
#include "model/profile.h"

/* Whether the metric counts calls to the allocator or to a lock. */
bool metric_has_sites(const struct metric *metric);

/* Whether it is part of the standard library of C or C++. */
bool function_is_standard(const prof_profile *profile, const struct function *function);

/*
 * A read-only view in which each cost is the own cost of its innermost frame outside those libraries, if it has
 * one. Totals down to that frame are unchanged. It borrows from `profile`.
 */
prof_status sites_charge(const prof_profile *profile, prof_profile *view);
void sites_free(prof_profile *view);
