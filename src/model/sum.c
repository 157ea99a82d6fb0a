#include "model/sum.h"

#include <stdlib.h>

#include "base/error.h"
#include "model/gauges.h"
#include "model/merge.h"
#include "model/metric.h"
#include "model/processes.h"
#include "model/thinning.h"

#define LARGEST_BATCH 1000

struct candidate {
    uint64_t cost;
    uint32_t index;
};

static int costliest_first(const void *one, const void *other)
{
    const struct candidate *a = one, *b = other;
    return a->cost != b->cost ? (a->cost < b->cost) - (a->cost > b->cost)
                              : (a->index > b->index) - (a->index < b->index);
}

/* Marks all but the `most` costliest. Returns whether there were any. */
static bool mark_cheapest(struct candidate *candidates, size_t count, size_t most, bool *marks)
{
    if (count > most)
        qsort(candidates, count, sizeof *candidates, costliest_first);
    for (size_t i = most; i < count; i++)
        marks[candidates[i].index] = true;
    return count > most;
}

/* What is no longer told apart. */
struct pooling {
    bool *processes; /* a marked pool loses its program too */
    bool *contexts;
    bool has_any;
};

static bool choose_processes(const prof_profile *profile, struct pooling *pooling)
{
    uint64_t *costs = process_costs(profile, profile->default_metric);
    struct candidate *candidates = costs ? calloc(profile->process_count, sizeof *candidates) : NULL;
    for (int of_pools = false; candidates && of_pools <= true; of_pools++) {
        size_t count = 0;
        for (uint32_t i = 0; i < profile->process_count; i++) {
            const struct profiled_process *process = &profile->processes[i];
            if (of_pools ? process->pooled && *process->program : !process->pooled && process_weight(process))
                candidates[count++] = (struct candidate){costs[i], i};
        }
        pooling->has_any |=
            mark_cheapest(candidates, count, of_pools ? SUM_MOST_POOLS : SUM_MOST_PROCESSES, pooling->processes);
    }
    const bool is_done = candidates != NULL;
    free(candidates);
    free(costs);
    return is_done;
}

static bool choose_threads(const prof_profile *profile, size_t most, struct pooling *pooling)
{
    uint32_t *threads = timeline_threads(profile);
    struct candidate *candidates = threads ? calloc(profile->context_count, sizeof *candidates) : NULL;
    if (!candidates) {
        free(threads);
        return false;
    }
    for (size_t i = 1; profile->metric_count && i < profile->sample_count; i++) {
        uint64_t *cost = &candidates[threads[profile->samples[i].context]].cost;
        *cost = add_capped(*cost, profile->metrics[profile->default_metric].values[i]);
    }
    /* A slow block is explained by what its own thread did. */
    for (size_t i = 0; i < profile->timeline.event_count; i++)
        if (profile->timeline.events[i].is_slow)
            candidates[threads[profile->timeline.events[i].context]].cost = UINT64_MAX;
    size_t count = 0;
    for (uint32_t i = 0; i < profile->context_count; i++) {
        pooling->contexts[i] = pooling->processes[profile->contexts[i].process];
        if (threads[i] == i && profile->contexts[i].thread_id && !pooling->contexts[i])
            candidates[count++] = (struct candidate){candidates[i].cost, i};
    }
    pooling->has_any |= mark_cheapest(candidates, count, most, pooling->contexts);
    for (size_t i = 0; i < profile->context_count; i++)
        pooling->contexts[i] = pooling->contexts[threads[i]];
    free(candidates);
    free(threads);
    return true;
}

/* The pools so far, by their program's name in the new profile. */
struct pools {
    struct table programs;
    uint32_t *indices;
};

static bool join_pool(prof_profile *to, struct pools *pools, struct profiled_process pool, uint32_t *index)
{
    pool.program = profile_string(to, pool.program);
    pool.arguments = profile_string(to, NULL);
    size_t known = pools->programs.count;
    uint32_t place;
    if (!table_intern(&pools->programs, &pool.program, &place))
        return false;
    if (place == known)
        pools->indices[place] = profile_add_process(to, pool);
    else
        process_absorb(&to->processes[pools->indices[place]], &pool);
    *index = pools->indices[place];
    return profile_status(to) == PROF_OK;
}

static bool copy_processes(struct profile_sum *sum, struct copy *copy, const bool *marks)
{
    const size_t count = copy->from->process_count;
    struct pools pools = {{.item_size = sizeof(const char *)}, calloc(count, sizeof *pools.indices)};
    copy->processes = calloc(count, sizeof *copy->processes);
    bool is_done = copy->processes && pools.indices;
    copy->to->process_count = 0;
    for (size_t i = 0; is_done && i < count; i++) {
        const struct profiled_process *process = &copy->from->processes[i];
        if (!marks[i] && !process->pooled) {
            copy->processes[i].index = profile_add_process(copy->to, *process);
            continue;
        }
        struct profiled_process pool = {
            .program = marks[i] && process->pooled ? NULL : process->program,
            .began_unix_ns = process->began_unix_ns,
            .end_unix_ns = process->end_unix_ns,
            .pooled = process_weight(process),
        };
        size_t known = sum->pooled_keys.count;
        is_done = !process->key || table_intern(&sum->pooled_keys, &process->key, &(uint32_t){0});
        /* A further period of a process that has been counted. */
        if (process->key && sum->pooled_keys.count == known)
            pool.pooled = 0;
        is_done = is_done && join_pool(copy->to, &pools, pool, &copy->processes[i].index);
    }
    /* Such a period alone may make a pool, if the first has since lost its program. */
    for (size_t i = 0; is_done && i < pools.programs.count; i++)
        copy->to->processes[pools.indices[i]].pooled += !copy->to->processes[pools.indices[i]].pooled;
    table_free(&pools.programs);
    free(pools.indices);
    return is_done;
}

static prof_status copy_pooled(struct profile_sum *sum, struct copy *copy, const struct pooling *pooling)
{
    copy_heading(copy);
    copy_notes(copy);
    copy->loses_thread_id = pooling->contexts;
    prof_status status = copy_processes(sum, copy, pooling->processes) ? copy_samples(copy, NULL) : fail_no_memory();
    if (status == PROF_OK)
        status = copy_timeline(copy, NULL);
    for (size_t i = 0; i < copy->from->durations_count; i++)
        copy_durations(copy, copy->from->durations[i]);
    return status == PROF_OK ? profile_status(copy->to) : status;
}

static prof_status pool_cheapest(struct profile_sum *sum, size_t most_threads)
{
    prof_profile *total = sum->total;
    struct pooling pooling = {
        .processes = calloc(total->process_count, sizeof *pooling.processes),
        .contexts = calloc(total->context_count, sizeof *pooling.contexts),
    };
    bool is_chosen = pooling.processes && pooling.contexts && choose_processes(total, &pooling) &&
                     choose_threads(total, most_threads, &pooling);
    prof_status status = is_chosen ? PROF_OK : fail_no_memory();
    if (is_chosen && pooling.has_any) {
        struct copy copy;
        sum->pooled_keys.item_size = sizeof(uint64_t);
        status = copy_open(&copy, profile_create(), total);
        if (status == PROF_OK)
            status = copy_pooled(sum, &copy, &pooling);
        copy_close(&copy);
        sum->total = status == PROF_OK ? copy.to : total;
        prof_profile_free(status == PROF_OK ? total : copy.to);
    }
    free(pooling.processes);
    free(pooling.contexts);
    return status;
}

prof_status profile_pool_threads(prof_profile **profile, size_t most)
{
    struct profile_sum sum = {.total = *profile};
    prof_status status = sum.total->context_count > most ? pool_cheapest(&sum, most) : PROF_OK;
    *profile = sum.total;
    table_free(&sum.pooled_keys);
    return status;
}

static void note_if_counted_again(struct profile_sum *sum)
{
    for (size_t i = 0; profile_has_gauges(sum->batch) && i < sum->batch->process_count; i++)
        if (table_find(&sum->pooled_keys, &sum->batch->processes[i].key, &(uint32_t){0}))
            profile_note_on(sum->total, NOTE_MERGE,
                            "There were too many processes to keep apart, so the live heap of some is counted for "
                            "more than one period. Merge each process's files first.");
}

static prof_status add_batch(struct profile_sum *sum)
{
    if (!sum->batch)
        return PROF_OK;
    note_if_counted_again(sum);
    prof_status status = profile_merge(sum->total, sum->batch);
    prof_profile_free(sum->batch);
    sum->batch = NULL;
    sum->batch_count = 0;
    if (status == PROF_OK && sum->total->timeline.event_count > SUM_MOST_EVENTS)
        status = timeline_condense(sum->total, SUM_MOST_EVENTS, SUM_MOST_SLOW_BLOCKS);
    return status == PROF_OK ? pool_cheapest(sum, SUM_MOST_THREADS) : status;
}

/* Each merge into the batch sorts its events, and looks through its processes and gauges. */
static bool is_batch_full(const struct profile_sum *sum)
{
    const size_t events = sum->batch->timeline.event_count;
    return sum->batch_count == LARGEST_BATCH || sum->batch->process_count > SUM_MOST_PROCESSES ||
           events * sum->batch_count > sum->total->timeline.event_count + events * 2 ||
           sum->batch->sample_count > sum->total->sample_count;
}

prof_status profile_sum_add(struct profile_sum *sum, prof_profile *profile)
{
    if (!sum->total) {
        sum->total = profile;
        return PROF_OK;
    }
    prof_status status = profile_check_same_clock(sum->total, profile);
    if (status == PROF_OK && !sum->batch) {
        sum->batch = profile;
    } else {
        status = status == PROF_OK ? profile_merge(sum->batch, profile) : status;
        prof_profile_free(profile);
    }
    if (status != PROF_OK)
        return status;
    sum->batch_count++;
    return is_batch_full(sum) ? add_batch(sum) : PROF_OK;
}

prof_status profile_sum_finish(struct profile_sum *sum, prof_profile **total)
{
    prof_status status = add_batch(sum);
    *total = status == PROF_OK ? sum->total : NULL;
    sum->total = status == PROF_OK ? NULL : sum->total;
    profile_sum_free(sum);
    return status;
}

void profile_sum_free(struct profile_sum *sum)
{
    prof_profile_free(sum->total);
    prof_profile_free(sum->batch);
    table_free(&sum->pooled_keys);
    *sum = (struct profile_sum){0};
}
