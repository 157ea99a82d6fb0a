#include "model/processes.h"

#include <inttypes.h>
#include <stdlib.h>

uint64_t profile_process_total(const prof_profile *profile)
{
    uint64_t total = 0;
    for (size_t i = 0; i < profile->process_count; i++)
        total += process_weight(&profile->processes[i]);
    return total;
}

uint64_t *process_costs(const prof_profile *profile, size_t metric)
{
    uint64_t *costs = calloc(profile->process_count, sizeof *costs);
    for (size_t i = 1; costs && metric < profile->metric_count && i < profile->sample_count; i++) {
        uint64_t *cost = &costs[profile->contexts[profile->samples[i].context].process];
        *cost = add_capped(*cost, profile->metrics[metric].values[i]);
    }
    return costs;
}

void process_absorb(struct profiled_process *process, const struct profiled_process *other)
{
    if (!process->began_unix_ns || (other->began_unix_ns && other->began_unix_ns < process->began_unix_ns))
        process->began_unix_ns = other->began_unix_ns;
    if (other->end_unix_ns > process->end_unix_ns)
        process->end_unix_ns = other->end_unix_ns;
    if (!process->parent_pid)
        process->parent_pid = other->parent_pid;
    if (!*process->arguments)
        process->arguments = other->arguments;
    if (__builtin_add_overflow(process->pooled, other->pooled, &process->pooled))
        process->pooled = UINT32_MAX;
}

uint64_t process_lifetime_ns(const struct profiled_process *process)
{
    bool is_known = !process->pooled && process->began_unix_ns && process->end_unix_ns > process->began_unix_ns;
    return is_known ? process->end_unix_ns - process->began_unix_ns : 0;
}

void process_append_name(struct buffer *out, const struct profiled_process *process)
{
    buffer_append_text(out, *process->program ? process->program : "[others]");
    if (process->pooled)
        buffer_printf(out, " (%" PRIu32 " process%s)", process->pooled, process->pooled == 1 ? "" : "es");
    else if (process->pid)
        buffer_printf(out, " (pid %" PRIu32 ")", process->pid);
}

bool profile_is_of_programs(const prof_profile *profile)
{
    for (size_t i = 0; i < profile->process_count; i++)
        if (profile->processes[i].key || profile->processes[i].pooled)
            return true;
    return false;
}
