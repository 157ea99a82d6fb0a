#include "model/gauges.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/fnv.h"
#include "base/units.h"
#include "model/metric.h"
#include "model/processes.h"
#include "model/table.h"

/* A period's end and the next one's start are read a moment apart, in either order. */
#define MOST_OVERLAP_NS (50 * NS_PER_MS)

void profile_set_process(prof_profile *profile, uint64_t key)
{
    const struct heading *heading = &profile->heading;
    profile->processes[0] = (struct profiled_process){
        .key = key,
        .pid = heading->pid,
        .program = heading->program,
        .start_unix_ns = heading->start_unix_ns,
        .end_unix_ns = add_capped(heading->start_unix_ns, heading->elapsed_ns),
        .began_unix_ns = heading->start_unix_ns,
        .arguments = profile_string(profile, NULL),
        .peak_unix_ns = profile->processes[0].peak_unix_ns,
    };
}

/* A pid and a time of day in nanoseconds are as good as unique, among hosts too. exec starts the statics afresh. */
void profile_mark_as_period(prof_profile *profile, uint32_t parent_pid)
{
    static uint32_t pid;
    static uint64_t key;
    if (pid != profile->heading.pid) {
        pid = profile->heading.pid;
        key = hash_bytes(hash_bytes(0, &pid, sizeof pid), &profile->heading.start_unix_ns, sizeof(uint64_t)) | 1;
    }
    profile_set_process(profile, key);
    profile->processes[0].parent_pid = parent_pid;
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

/* Equal for processes that may be one. */
struct process_identity {
    uint64_t key;
    const char *program;
    uint32_t pid, is_pool;
};

static struct process_identity identity_of(const struct profiled_process *process)
{
    if (process->key)
        return (struct process_identity){.key = process->key};
    return (struct process_identity){0, process->program, process->pid, process->pooled > 0};
}

/* A process of `from`. Each `_number` is an index plus one, or 0 for none. */
struct arrival {
    struct profiled_process process;
    uint32_t next_alike_number;
    bool is_placed;
};

struct reconciliation {
    struct copy *copy;
    struct arrival *arrivals;
    struct table identities;
    uint32_t *first_numbers; /* by identity */
    uint32_t *dropped;       /* by process of `to`: a bit for each of its metrics whose reading is replaced */
    uint64_t *known_sums[MAX_METRICS], *arriving_sums[MAX_METRICS]; /* by process, once they are needed */
    bool failed;
};

static uint64_t sum_in_process(struct reconciliation *work, const prof_profile *profile, size_t metric,
                               uint32_t process)
{
    uint64_t **sums = &(profile == work->copy->to ? work->known_sums : work->arriving_sums)[metric];
    if (!*sums)
        *sums = process_costs(profile, metric);
    work->failed |= !*sums;
    return *sums ? (*sums)[process] : 0;
}

bool profile_replace_peak(prof_profile *profile, uint64_t bytes, uint64_t unix_ns)
{
    size_t metric = profile_metric_index(profile, PROF_METRIC_PEAK_BYTES);
    if (metric == NO_METRIC || bytes <= profile_sum(profile, metric))
        return false;
    for (size_t i = 1; i < profile->sample_count; i++)
        profile->metrics[metric].values[i] = 0;
    profile->processes[0].peak_unix_ns = unix_ns;
    return true;
}

/* Two peaks that add up have a moment only if it is the same. */
static uint64_t moment_of_peak(struct reconciliation *work, uint32_t known, uint32_t arriving)
{
    const prof_profile *from = work->copy->from, *to = work->copy->to;
    uint64_t own = to->processes[known].peak_unix_ns, other = from->processes[arriving].peak_unix_ns;
    size_t metric = profile_metric_index(from, PROF_METRIC_PEAK_BYTES);
    if (own == other || metric == NO_METRIC || work->copy->processes[arriving].left_out >> metric & 1 ||
        !sum_in_process(work, from, metric, arriving))
        return own;
    metric = profile_metric_index(to, PROF_METRIC_PEAK_BYTES);
    bool keeps_own =
        metric != NO_METRIC && !(work->dropped[known] >> metric & 1) && sum_in_process(work, to, metric, known);
    return keeps_own ? 0 : other;
}

/* `known` in `to` and `arriving` in `from` are different periods of one process. */
static void keep_one_reading(struct reconciliation *work, uint32_t known, uint32_t arriving, bool arriving_is_later)
{
    const prof_profile *from = work->copy->from, *to = work->copy->to;
    for (size_t metric = 0; metric < from->metric_count; metric++) {
        enum aggregation aggregation = metric_describe(from->metrics[metric].id)->aggregation;
        size_t own = profile_metric_index(to, from->metrics[metric].id);
        if (aggregation == AGGREGATE_SUM || own == NO_METRIC)
            continue;
        bool replaces = arriving_is_later;
        if (aggregation == AGGREGATE_HIGHEST) {
            uint64_t before = sum_in_process(work, to, own, known), now = sum_in_process(work, from, metric, arriving);
            replaces = now == before ? arriving_is_later : now > before;
        }
        if (replaces)
            work->dropped[known] |= 1u << own;
        else
            work->copy->processes[arriving].left_out |= 1u << metric;
    }
}

static void drop_readings(prof_profile *profile, const uint32_t *dropped)
{
    for (size_t metric = 0; metric < profile->metric_count; metric++) {
        bool is_gauge = metric_describe(profile->metrics[metric].id)->aggregation != AGGREGATE_SUM;
        for (size_t i = 1; is_gauge && i < profile->sample_count; i++)
            if (dropped[profile->contexts[profile->samples[i].context].process] >> metric & 1)
                profile->metrics[metric].values[i] = 0;
    }
}

/* Parts of one period, such as two threads' shares of it, add up. */
static void try_place(struct reconciliation *work, uint32_t known, uint32_t arriving)
{
    prof_profile *to = work->copy->to;
    struct arrival *arrival = &work->arrivals[arriving];
    struct profiled_process *process = &arrival->process, *other = &to->processes[known];
    bool later = is_later(process, other), earlier = is_later(other, process);
    if (later || earlier)
        keep_one_reading(work, known, arriving, later);
    if ((later || earlier) && !process->key)
        profile_note_on(to, NOTE_MERGE,
                        "Files of an earlier libprof don't say which are periods of one process. Those with the same "
                        "program and pid were taken for that, and only the latest gives the live heap.");
    if (arrival->is_placed || !(later || earlier || process->key || !process->pid))
        return;
    arrival->is_placed = true;
    work->copy->processes[arriving].index = known;
    other->start_unix_ns = later ? process->start_unix_ns : other->start_unix_ns;
    other->peak_unix_ns = moment_of_peak(work, known, arriving);
    process_absorb(other, process);
}

static bool index_arrivals(struct reconciliation *work)
{
    const prof_profile *from = work->copy->from;
    prof_profile *to = work->copy->to;
    bool has_no_reading = !profile_has_gauges(from) && profile_has_gauges(to);
    for (size_t i = from->process_count; i-- > 0;) {
        struct profiled_process *process = &work->arrivals[i].process;
        *process = from->processes[i];
        process->program = profile_string(to, process->program);
        process->arguments = profile_string(to, process->arguments);
        process->start_unix_ns = has_no_reading ? 0 : process->start_unix_ns;
        struct process_identity identity = identity_of(process);
        uint32_t index;
        if (!table_intern(&work->identities, &identity, &index))
            return false;
        work->arrivals[i].next_alike_number = work->first_numbers[index];
        work->first_numbers[index] = (uint32_t)i + 1;
    }
    return true;
}

static void place_processes(struct reconciliation *work)
{
    const prof_profile *from = work->copy->from;
    prof_profile *to = work->copy->to;
    /* A period that has no reading must not hide an earlier one's. */
    bool has_no_reading = !profile_has_gauges(to) && profile_has_gauges(from);
    for (uint32_t known = 0, index; known < to->process_count; known++) {
        if (has_no_reading)
            to->processes[known].start_unix_ns = 0;
        struct process_identity identity = identity_of(&to->processes[known]);
        uint32_t number = table_find(&work->identities, &identity, &index) ? work->first_numbers[index] : 0;
        for (; number; number = work->arrivals[number - 1].next_alike_number)
            try_place(work, known, number - 1);
    }
    drop_readings(to, work->dropped);
    for (size_t i = 0; i < from->process_count; i++)
        if (!work->arrivals[i].is_placed)
            work->copy->processes[i].index = profile_add_process(to, work->arrivals[i].process);
}

prof_status gauges_reconcile(struct copy *copy)
{
    const size_t count = copy->from->process_count;
    copy->processes = calloc(count, sizeof *copy->processes);
    struct reconciliation work = {
        .copy = copy,
        .arrivals = calloc(count, sizeof *work.arrivals),
        .identities.item_size = sizeof(struct process_identity),
        .first_numbers = calloc(count, sizeof *work.first_numbers),
        .dropped = calloc(copy->to->process_count, sizeof *work.dropped),
    };
    work.failed = !copy->processes || !work.arrivals || !work.first_numbers || !work.dropped || !index_arrivals(&work);
    if (!work.failed)
        place_processes(&work);
    for (size_t metric = 0; metric < MAX_METRICS; metric++) {
        free(work.known_sums[metric]);
        free(work.arriving_sums[metric]);
    }
    table_free(&work.identities);
    free(work.arrivals);
    free(work.first_numbers);
    free(work.dropped);
    return work.failed ? fail_no_memory() : profile_status(copy->to);
}
