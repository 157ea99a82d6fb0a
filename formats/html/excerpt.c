#include "formats/html/excerpt.h"

#include <stdlib.h>

#include "base/buffer.h"
#include "formats/values.h"
#include "model/copy.h"
#include "model/metric.h"
#include "model/precision.h"

/*
 * Threshold sampling: a stack whose share is under the threshold stays with a chance in proportion, and its figures
 * are divided by that chance. So every sum keeps its expected value, which cutting off the cheap stacks would not do.
 */
struct resampler {
    const prof_profile *profile;
    double totals[MAX_METRICS];
    double threshold;
    double
        *turns; /* by context and metric. Taking every nth of each keeps their totals much closer than chance would */
    bool *kept;
    prof_profile view; /* with the scaled figures */
};

/* In the metric that gives it the most, which is stored in `metric`. */
static double share_of(const struct resampler *resampler, size_t sample, size_t *metric)
{
    double most = 0;
    *metric = 0;
    for (size_t i = 0; i < resampler->profile->metric_count; i++) {
        uint64_t value = resampler->profile->metrics[i].values[sample];
        double share = value ? (double)value / resampler->totals[i] : 0;
        *metric = share > most ? i : *metric;
        most = share > most ? share : most;
    }
    return most;
}

/* Each round shares what the stacks above the threshold leave among the rest. */
static void find_threshold(struct resampler *resampler, size_t most)
{
    resampler->threshold = 2;
    for (double before = 0; resampler->threshold < 0.99 * before || before == 0;) {
        size_t above = 0, metric;
        double below = 0;
        for (size_t i = 1; i < resampler->profile->sample_count; i++) {
            double share = share_of(resampler, i, &metric);
            above += share >= resampler->threshold;
            below += share < resampler->threshold ? share : 0;
        }
        before = resampler->threshold;
        if (above < most && below > 0)
            resampler->threshold = below / (double)(most - above);
    }
}

static void draw_samples(struct resampler *resampler)
{
    const prof_profile *profile = resampler->profile;
    double remainders[MAX_METRICS] = {0};
    /* Steps of the golden ratio start each at a different point, or all the cheap contexts would lose together. */
    for (size_t i = 0; i < profile->context_count * profile->metric_count; i++)
        resampler->turns[i] = (double)(uint32_t)(i * 2654435769u) * 0x1p-32;
    for (size_t i = 1; i < profile->sample_count; i++) {
        size_t leading;
        double chance = share_of(resampler, i, &leading) / resampler->threshold;
        chance = chance < 1 ? chance : 1;
        double *turn = &resampler->turns[profile->samples[i].context * profile->metric_count + leading];
        resampler->kept[i] = (*turn += chance) >= 1;
        if (!resampler->kept[i])
            continue;
        *turn -= 1;
        resampler->view.weight_squares[i] = weights_of_sample(profile, i).squares / (chance * chance);
        for (size_t metric = 0; metric < profile->metric_count; metric++) {
            uint64_t value = profile->metrics[metric].values[i];
            if (chance < 1 && value) {
                double scaled = (double)value / chance + remainders[metric];
                value = (uint64_t)scaled;
                remainders[metric] = scaled - (double)value;
            }
            resampler->view.metrics[metric].values[i] = value;
        }
    }
}

/* Close it whether or not this succeeds. */
static bool resampler_open(struct resampler *resampler, const prof_profile *profile)
{
    *resampler = (struct resampler){
        .profile = profile,
        .turns = calloc(profile->context_count * profile->metric_count + 1, sizeof *resampler->turns),
        .kept = calloc(profile->sample_count, sizeof *resampler->kept),
        .view = *profile,
    };
    resampler->view.weight_squares = calloc(profile->sample_count, sizeof(double));
    bool has_room = resampler->turns && resampler->kept && resampler->view.weight_squares;
    for (size_t i = 0; i < profile->metric_count; i++) {
        resampler->totals[i] = (double)profile_sum(profile, i);
        resampler->view.metrics[i].exact = false;
        resampler->view.metrics[i].values = calloc(profile->sample_count, sizeof(uint64_t));
        has_room = has_room && resampler->view.metrics[i].values;
    }
    return has_room;
}

static void resampler_close(struct resampler *resampler)
{
    for (size_t i = 0; i < resampler->view.metric_count; i++)
        free(resampler->view.metrics[i].values);
    free(resampler->view.weight_squares);
    free(resampler->turns);
    free(resampler->kept);
}

static void copy_slow_blocks(struct copy *copy, struct excerpt *excerpt)
{
    for (size_t i = 0; i < excerpt->slow_count; i++) {
        struct slow_block *block = &excerpt->slow[i];
        excerpt->slow_contexts[i] = copy_context(copy, block->event->context);
        for (struct slow_cause *cause = block->causes; cause < block->causes + block->cause_count; cause++) {
            cause->node = copy_stack(copy, cause->node);
            cause->holder = copy_stack(copy, cause->holder);
        }
    }
}

static prof_status add_note(struct excerpt *excerpt, double threshold)
{
    struct buffer text = {0};
    buffer_printf(&text,
                  "To fit the page, %s stacks were thinned to %s. Those under one part in %s were drawn by their cost, "
                  "and stand for the rest, so small figures are estimates. prof report on the recording has them all.",
                  format_count(excerpt->whole->sample_count - 1).text,
                  format_count(excerpt->resampled->sample_count - 1).text,
                  format_count((uint64_t)(1 / threshold)).text);
    excerpt->note = profile_string(excerpt->resampled, buffer_text(&text));
    profile_note_on(excerpt->resampled, NOTE_SELECTION, excerpt->note);
    prof_status status = buffer_status(&text);
    buffer_free(&text);
    return status == PROF_OK ? profile_status(excerpt->resampled) : status;
}

/* A copy, so that the frames and functions which nothing needs any longer go too. */
static prof_status copy_drawn(const struct resampler *resampler, struct excerpt *excerpt)
{
    struct copy copy;
    prof_status status = copy_open(&copy, excerpt->resampled = profile_create(), &resampler->view);
    if (status == PROF_OK) {
        copy_heading(&copy);
        copy_notes(&copy);
        status = copy_samples(&copy, resampler->kept);
    }
    if (status == PROF_OK)
        status = copy_timeline(&copy, NULL);
    if (status == PROF_OK) {
        for (size_t i = 0; i < copy.from->durations_count; i++)
            copy_durations(&copy, copy.from->durations[i]);
        copy_slow_blocks(&copy, excerpt);
        status = add_note(excerpt, resampler->threshold);
    }
    copy_close(&copy);
    return status;
}

static prof_status resample(struct excerpt *excerpt, size_t most)
{
    struct resampler resampler;
    prof_status status = resampler_open(&resampler, &excerpt->shown) ? PROF_OK : fail_no_memory();
    if (status == PROF_OK) {
        find_threshold(&resampler, most);
        draw_samples(&resampler);
        status = copy_drawn(&resampler, excerpt);
    }
    resampler_close(&resampler);
    if (status == PROF_OK)
        excerpt->shown = *excerpt->resampled;
    return status;
}

prof_status excerpt_make(const prof_profile *whole, const struct slow_block *slow, size_t slow_count,
                         struct excerpt_limits limits, struct excerpt *excerpt)
{
    *excerpt = (struct excerpt){
        .whole = whole,
        .shown = *whole,
        .slow = calloc(slow_count + 1, sizeof *excerpt->slow),
        .slow_contexts = calloc(slow_count + 1, sizeof *excerpt->slow_contexts),
        .slow_count = slow_count,
    };
    if (!excerpt->slow || !excerpt->slow_contexts)
        return fail_no_memory();
    for (size_t i = 0; i < slow_count; i++) {
        excerpt->slow[i] = slow[i];
        excerpt->slow_contexts[i] = slow[i].event->context;
    }
    if (whole->timeline.event_count > limits.events) {
        uint64_t least_slow_ns = slow_count ? slow[slow_count - 1].event->value : 0;
        prof_status status = timeline_thin(whole, least_slow_ns, limits.events, &excerpt->thinned);
        if (status != PROF_OK)
            return status;
        excerpt->shown.timeline.events = excerpt->thinned.events;
        excerpt->shown.timeline.event_count = excerpt->thinned.count;
    }
    return whole->sample_count > limits.samples ? resample(excerpt, limits.samples) : PROF_OK;
}

void excerpt_free(struct excerpt *excerpt)
{
    free(excerpt->thinned.events);
    free(excerpt->slow);
    free(excerpt->slow_contexts);
    prof_profile_free(excerpt->resampled);
}
