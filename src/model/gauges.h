/* Gauges in a merge. A level such as the live heap adds up across processes, but not across the periods of one. */
#pragma once
#include "model/copy.h"

/* Says that the profile, whose heading is complete, is one of the calling process's periods. One caller at a time. */
void profile_mark_as_period(prof_profile *profile, uint32_t parent_pid);

/* The same for the process that has this key. */
void profile_set_process(prof_profile *profile, uint64_t key);

/*
 * For a further pass of the recording that the profile holds, in which the heap reached `bytes`. If that is higher than
 * the profile's peak, this clears peak_bytes for the new stacks, and returns true.
 */
bool profile_replace_peak(prof_profile *profile, uint64_t bytes, uint64_t unix_ns);

/*
 * Before the samples are copied: finds each process of `from` in `to`, or adds it. Of the two readings of each gauge,
 * one is then dropped: zeroed in `to`, or left out of the copy. The result does not depend on the order of merges.
 */
prof_status gauges_reconcile(struct copy *copy);
