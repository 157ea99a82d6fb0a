/* From the stacks that were sampled from outside to a profile with names. */
#pragma once
#include "cli/attach/sampling.h"

/* Once every task has ended. `counted_ns` is the CPU time of them all. `*profile` is NULL on failure. */
prof_status naming_build(struct outside_sampler *sampler, uint64_t counted_ns, prof_profile **profile);
