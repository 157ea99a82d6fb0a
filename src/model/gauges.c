#include "model/gauges.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/fnv.h"
#include "base/units.h"
#include "model/metric.h"

/* A period's end and the next one's start are read a moment apart, in either order. */
#define MOST_OVERLAP_NS (50 * NS_PER_MS)

void profile_set_process(prof_profile *profile, uint64_t key)
{
    const struct heading *heading = &profile->heading;
    profile->processes[0] = (struct profiled_process){key, heading->pid, heading->program, heading->start_unix_ns,
                                                      add_capped(heading->start_unix_ns, heading->elapsed_ns)};
}

/* A pid and a time of day in nanoseconds are as good as unique, among hosts too. exec starts the statics afresh. */
void profile_mark_as_period(prof_profile *profile)
{
    static uint32_t pid;
    static uint64_t key;
    if (pid != profile->heading.pid) {
        pid = profile->heading.pid;
        key = hash_bytes(hash_bytes(0, &pid, sizeof pid), &profile->heading.start_unix_ns, sizeof(uint64_t)) | 1;
    }
    profile_set_process(profile, key);
}

static bool is_anonymous(const struct profiled_process *process)
{
    return !process->key && !process->pid;
}

/* Without a key, a pid may be that of another host's process; but then their periods overlap. */
static bool is_later(const struct profiled_process *a, const struct profiled_process *b)
{
    if (a->key)
        return a->start_unix_ns != b->start_unix_ns ? a->start_unix_ns > b->start_unix_ns
                                                    : a->end_unix_ns > b->end_unix_ns;
    uint64_t half = (b->end_unix_ns - b->start_unix_ns) / 2;
    return a->pid && a->start_unix_ns > b->end_unix_ns - (half < MOST_OVERLAP_NS ? half : MOST_OVERLAP_NS);
}

static bool may_be_same(const struct profiled_process *a, const struct profiled_process *b)
{
    return a->key == b->key && (a->key || (a->pid == b->pid && a->program == b->program));
}

static uint64_t sum_in_process(const prof_profile *profile, size_t metric, uint32_t process)
{
    uint64_t sum = 0;
    for (size_t i = 1; i < profile->sample_count; i++)
        if (profile->contexts[profile->samples[i].context].process == process)
            sum = add_capped(sum, profile->metrics[metric].values[i]);
    return sum;
}

static void clear_in_process(prof_profile *profile, size_t metric, uint32_t process)
{
    for (size_t i = 1; i < profile->sample_count; i++)
        if (profile->contexts[profile->samples[i].context].process == process)
            profile->metrics[metric].values[i] = 0;
}

/* `known` in `to` and `arriving` in `from` are different periods of one process. */
static void keep_one_reading(struct copy *copy, uint32_t known, uint32_t arriving, bool arriving_is_later)
{
    const prof_profile *from = copy->from;
    for (size_t metric = 0; metric < from->metric_count; metric++) {
        enum aggregation aggregation = metric_describe(from->metrics[metric].id)->aggregation;
        size_t own = profile_metric_index(copy->to, from->metrics[metric].id);
        if (aggregation == AGGREGATE_SUM || own == NO_METRIC)
            continue;
        bool replaces = arriving_is_later;
        if (aggregation == AGGREGATE_HIGHEST) {
            uint64_t before = sum_in_process(copy->to, own, known), now = sum_in_process(from, metric, arriving);
            replaces = now == before ? arriving_is_later : now > before;
        }
        if (replaces)
            clear_in_process(copy->to, own, known);
        else
            copy->processes[arriving].left_out |= 1u << metric;
    }
}

/* Parts of one period, such as two threads' shares of it, add up. */
static void place_process(struct copy *copy, uint32_t arriving, uint32_t known_count)
{
    prof_profile *to = copy->to;
    struct profiled_process process = copy->from->processes[arriving];
    process.program = profile_string(to, process.program);
    bool is_placed = false;
    for (uint32_t known = 0; known < known_count; known++) {
        struct profiled_process *other = &to->processes[known];
        if (!may_be_same(&process, other))
            continue;
        bool later = is_later(&process, other), earlier = is_later(other, &process);
        if (later || earlier)
            keep_one_reading(copy, known, arriving, later);
        if ((later || earlier) && !process.key)
            profile_note_on(
                to, NOTE_MERGE,
                "Files of an earlier libprof don't say which are periods of one process. Those with the same "
                "program and pid were taken for that, and only the latest gives the live heap.");
        if (!is_placed && (later || earlier || process.key || is_anonymous(&process))) {
            copy->processes[arriving].index = known;
            *other = later ? process : *other;
            is_placed = true;
        }
    }
    if (!is_placed)
        copy->processes[arriving].index = profile_add_process(to, process);
}

prof_status gauges_reconcile(struct copy *copy)
{
    copy->processes = calloc(copy->from->process_count, sizeof *copy->processes);
    if (!copy->processes)
        return fail_no_memory();
    if (!profile_has_gauges(copy->from) && !copy->from->timeline.is_recorded)
        return PROF_OK;
    /* Whose the samples so far are does not matter, and their period must not hide a reading. */
    if (!profile_has_gauges(copy->to) && !copy->to->timeline.is_recorded)
        copy->to->processes[0] = (struct profiled_process){.program = profile_string(copy->to, NULL)};
    uint32_t known_count = (uint32_t)copy->to->process_count;
    for (uint32_t arriving = 0; arriving < copy->from->process_count; arriving++)
        place_process(copy, arriving, known_count);
    return profile_status(copy->to);
}
