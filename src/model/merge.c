#include "model/merge.h"

#include "base/error.h"
#include "model/gauges.h"
#include "model/metric.h"
#include "model/precision.h"

static prof_clock clock_of_time(const prof_profile *profile)
{
    return profile_metric_index(profile, PROF_METRIC_TIME) == NO_METRIC ? 0 : profile->heading.clock;
}

prof_status profile_check_same_clock(const prof_profile *a, const prof_profile *b)
{
    if (clock_of_time(a) && clock_of_time(b) && clock_of_time(a) != clock_of_time(b))
        return fail(PROF_ERR_INVALID, "One profile holds CPU time and the other wall time; record both with the same "
                                      "`clock` setting");
    return PROF_OK;
}

void profile_match_fractions(prof_profile *profile, const prof_profile *other)
{
    for (size_t index = 0; index < profile->metric_count; index++) {
        struct metric *metric = &profile->metrics[index];
        const struct metric finer = {.name = metric->name, .unit = UNIT_BILLIONTHS};
        if (metric->id || metric->unit != UNIT_COUNT || !profile_holds_metric(other, &finer) ||
            profile_holds_metric(profile, &finer) || profile_sum(profile, index) > INT64_MAX / 2 / BILLION)
            continue;
        metric->unit = UNIT_BILLIONTHS;
        for (size_t i = 0; i < profile->sample_count; i++)
            metric->values[i] *= BILLION;
    }
}

static const char *agreed_text(prof_profile *into, const char *own, const char *other)
{
    return profile_string(into, profile_string(into, other) == own ? own : NULL);
}

/* A total that one side doesn't know is unknown. */
static uint64_t known_sum(uint64_t a, uint64_t b)
{
    return a && b ? add_capped(a, b) : 0;
}

void profile_merge_heading(prof_profile *into, const struct heading *other)
{
    struct heading *own = &into->heading;
    own->program = agreed_text(into, own->program, other->program);
    own->engine = agreed_text(into, own->engine, other->engine);
    own->engine_reason = agreed_text(into, own->engine_reason, other->engine_reason);
    own->focus = agreed_text(into, own->focus, other->focus);
    own->pid = own->pid == other->pid ? own->pid : 0;
    own->mode = own->mode == other->mode ? own->mode : 0;
    if (!clock_of_time(into) && other->clock)
        own->clock = other->clock;
    if (!own->start_unix_ns || (other->start_unix_ns && other->start_unix_ns < own->start_unix_ns))
        own->start_unix_ns = other->start_unix_ns;
    if (other->heap_interval > own->heap_interval)
        own->heap_interval = other->heap_interval;
    own->elapsed_ns = known_sum(own->elapsed_ns, other->elapsed_ns);
    own->cpu_ns = known_sum(own->cpu_ns, other->cpu_ns);
    own->passes = known_sum(own->passes, other->passes);
    own->overhead_ns = add_capped(own->overhead_ns, other->overhead_ns);
}

static bool hold_the_same_metrics(const prof_profile *a, const prof_profile *b)
{
    for (size_t i = 0; i < b->metric_count; i++)
        if (!profile_holds_metric(a, &b->metrics[i]))
            return false;
    return a->metric_count == b->metric_count;
}

/* Once other weights are added to a stack's, its own can no longer be told from their sum and number. */
static void keep_weight_squares(prof_profile *profile)
{
    if (profile->weight_squares || profile_metric_index(profile, PROF_METRIC_SAMPLES) == NO_METRIC)
        return;
    for (size_t i = 1; i < profile->sample_count; i++)
        profile_add_weight_squares(profile, profile->samples[i].node, profile->samples[i].context,
                                   weights_of_sample(profile, i).squares);
}

static prof_status merge(struct copy *copy)
{
    prof_profile *into = copy->to;
    const prof_profile *from = copy->from;
    bool is_fresh = into->metric_count == 0 && into->heading.elapsed_ns == 0;
    bool was_empty = into->sample_count <= 1;
    if (is_fresh)
        copy_heading(copy);
    else
        profile_merge_heading(into, &from->heading);
    copy_notes(copy);
    if (!is_fresh && !hold_the_same_metrics(into, from))
        profile_note_on(into, NOTE_MERGE,
                        "The merged profiles did not all hold the same metrics, so some figures cover only part "
                        "of them. Record each with the same mode and collect settings.");
    keep_weight_squares(into);
    prof_status status = is_fresh ? PROF_OK : gauges_reconcile(copy);
    if (status == PROF_OK)
        status = copy_samples(copy, NULL);
    if (status == PROF_OK)
        status = copy_timeline(copy, NULL);
    if (was_empty && from->sample_count > 1)
        into->default_metric = copy->metrics[from->default_metric];
    for (size_t i = 0; i < from->durations_count; i++)
        copy_durations(copy, from->durations[i]);
    return status == PROF_OK ? profile_status(into) : status;
}

prof_status profile_merge(prof_profile *into, const prof_profile *from)
{
    prof_status status = profile_check_same_clock(into, from);
    if (status != PROF_OK)
        return status;
    struct copy copy;
    status = copy_open(&copy, into, from);
    if (status == PROF_OK)
        status = merge(&copy);
    copy_close(&copy);
    return status;
}
