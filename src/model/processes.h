/* The processes of a profile. Their table is in profile.h. */
#pragma once
#include "base/buffer.h"
#include "model/profile.h"

/* How many a row stands for. */
static inline uint32_t process_weight(const struct profiled_process *process)
{
    return process->pooled ? process->pooled : process->key || process->pid;
}

uint64_t profile_process_total(const prof_profile *profile);

/* Whether it is of whole programs, so that its passes are periods or runs, and not those of a scope. */
bool profile_is_of_programs(const prof_profile *profile);

/* The metric's sum in each process; zeros for NO_METRIC. The caller frees it. NULL if memory runs out. */
uint64_t *process_costs(const prof_profile *profile, size_t metric);

/* Takes in another period of the same process, or another pool. Its strings belong to the same profile. */
void process_absorb(struct profiled_process *process, const struct profiled_process *other);

/* From its start to its end, or 0 if that is unknown. */
uint64_t process_lifetime_ns(const struct profiled_process *process);

/* Appends "cc1 (pid 12)" or "sed (418 processes)". */
void process_append_name(struct buffer *out, const struct profiled_process *process);
