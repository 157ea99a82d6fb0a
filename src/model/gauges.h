/* Gauges in a merge. A level such as the live heap adds up across processes, but not across the periods of one. */
#pragma once
#include "model/copy.h"

/* Says that the profile, whose heading is complete, is one of the calling process's periods. One caller at a time. */
void profile_mark_as_period(prof_profile *profile, uint32_t parent_pid);

/* The same for the process that has this key. */
void profile_set_process(prof_profile *profile, uint64_t key);

/*
 * Before the samples are copied: finds each process of `from` in `to`, or adds it. Of the two readings of each gauge,
 * one is then dropped: zeroed in `to`, or left out of the copy. The result does not depend on the order of merges.
 */
prof_status gauges_reconcile(struct copy *copy);
