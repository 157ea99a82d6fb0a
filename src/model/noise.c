#include "model/noise.h"

#include <math.h>

#include "base/text.h"
#include "model/metric.h"
#include "model/notes.h"
#include "model/precision.h"

#define FALSE_ALARM_RATE 0.05

/* Measured time counts as this many samples, but as none that is shorter than an interrupt. */
#define TIMING_SAMPLES 10000.0
#define TIMING_LEAST_WEIGHT_NS 1000.0

#define SMALL_BLOCK_BYTES 16

/* The figures of fewer stacks may have a common factor by chance. */
#define STACKS_FOR_A_FACTOR 20

static double value_of(const prof_profile *profile, size_t metric, size_t sample)
{
    return metric == NO_METRIC ? 0 : (double)profile->metrics[metric].values[sample];
}

/* In another tool's pprof file, the samples are those of all its metrics. */
static size_t find_count_metric(const prof_profile *profile, size_t metric)
{
    size_t count = profile_samples_metric(profile, metric);
    if (count != NO_METRIC || profile->metrics[metric].id || ends_with(profile->metrics[metric].name, SAMPLES_SUFFIX))
        return count;
    return profile_metric_index(profile, PROF_METRIC_SAMPLES);
}

static enum noise_source find_source(const prof_profile *profile, const struct metric *metric, size_t count_metric)
{
    if (metric->exact && metric->unit != UNIT_NANOSECONDS)
        return NOISE_NONE;
    if (metric_describe(metric->id)->attribution == ATTRIBUTE_TO_ALLOCATION)
        return profile->heading.heap_interval ? NOISE_HEAP : NOISE_UNKNOWN;
    if (count_metric != NO_METRIC)
        return NOISE_SAMPLES;
    if (metric->id ? metric->unit == UNIT_COUNT : ends_with(metric->name, SAMPLES_SUFFIX))
        return NOISE_SAMPLES; /* each weighs 1 */
    return metric->exact || profile->heading.mode == PROF_MODE_TRACE ? NOISE_TIMING : NOISE_UNKNOWN;
}

/* The mean size of a stack's blocks: of those that the metric counts if that is known, or else of all. */
static double block_size(const prof_profile *profile, prof_metric id, size_t sample)
{
    bool is_live = metric_describe(id)->aggregation == AGGREGATE_LATEST;
    size_t bytes = profile_metric_index(profile, is_live ? PROF_METRIC_LIVE_BYTES : PROF_METRIC_ALLOC_BYTES);
    size_t blocks = profile_metric_index(profile, is_live ? PROF_METRIC_LIVE_COUNT : PROF_METRIC_ALLOC_COUNT);
    double count = value_of(profile, blocks, sample);
    return fmax(count > 0 ? value_of(profile, bytes, sample) / count : 0, 1);
}

/*
 * On average one byte in each interval is sampled, so a sample stands for interval / size blocks. Where a stack's sizes
 * differ, its rare samples of small blocks outweigh the rest. Only the mean is known, so the size is taken to lie
 * midway, in ratio, between that and the smallest.
 */
static double heap_weight(const prof_profile *profile, const struct metric *metric, size_t sample)
{
    double interval = (double)profile->heading.heap_interval;
    if (metric->unit == UNIT_BYTES)
        return interval;
    double mean = block_size(profile, metric->id, sample);
    return interval / sqrt(mean * fmin(mean, SMALL_BLOCK_BYTES));
}

/* 0 for a figure that has no samples of its own. */
static double own_squares(const struct noise *noise, const prof_profile *profile, size_t sample)
{
    const struct metric *metric = &profile->metrics[noise->metric];
    double value = value_of(profile, noise->metric, sample), count = value_of(profile, noise->count_metric, sample);
    if (noise->source == NOISE_HEAP)
        return value * heap_weight(profile, metric, sample);
    if (noise->source != NOISE_SAMPLES)
        return 0;
    if (metric->id == PROF_METRIC_TIME)
        return weights_of_sample(profile, sample).squares;
    return count > 0 ? value * value / count : 0;
}

double noise_variance(const struct noise *noise, const prof_profile *profile, size_t sample)
{
    double own = own_squares(noise, profile, sample);
    double typical = value_of(profile, noise->metric, sample) * noise->weight;
    /* Where the rate varied, a stack with only light samples may have missed a heavy one by chance. */
    bool rate_varies = noise->source == NOISE_SAMPLES && !profile->metrics[noise->metric].exact;
    return rate_varies || own == 0 ? fmax(own, typical) : own;
}

/* The mean over the figures that have samples. Waiting threads may be sampled less often, and don't count for it. */
static double mean_weight(const struct noise *noise, const prof_profile *profile, bool only_running)
{
    double sum = 0, squares = 0;
    for (size_t sample = 1; sample < profile->sample_count; sample++) {
        double own = own_squares(noise, profile, sample);
        if (own > 0 && (!only_running || profile->contexts[profile->samples[sample].context].state == STATE_RUNNING)) {
            sum += value_of(profile, noise->metric, sample);
            squares += own;
        }
    }
    return sum > 0 ? squares / sum : 0;
}

/* What 1 is to whole numbers: the last decimal that the figures use. */
static double last_decimal(enum unit unit, uint64_t factor)
{
    uint64_t step = unit == UNIT_BILLIONTHS ? BILLION : 1;
    while (factor % step != 0)
        step /= 10;
    return (double)step;
}

/* Tools that write a sample as its period leave that as a factor of every figure. */
static double common_factor(const prof_profile *profile, size_t metric)
{
    uint64_t factor = 0;
    for (size_t sample = 1; sample < profile->sample_count; sample++) {
        for (uint64_t other = profile->metrics[metric].values[sample]; other > 0;) {
            uint64_t rest = factor % other;
            factor = other;
            other = rest;
        }
    }
    return fmax(profile->sample_count > STACKS_FOR_A_FACTOR ? (double)factor : 0,
                last_decimal(profile->metrics[metric].unit, factor));
}

static double timing_weight(const prof_profile *profile, size_t metric)
{
    return fmax((double)profile_sum(profile, metric) / TIMING_SAMPLES, TIMING_LEAST_WEIGHT_NS);
}

/* Our samples share out time that a clock measured. That does not hold for a part that a filter chose by them. */
static bool whole_was_measured(const prof_profile *profile, size_t metric)
{
    return profile->metrics[metric].id == PROF_METRIC_TIME && profile->heading.cpu_ns && !*profile->heading.focus &&
           !profile_has_note_on(profile, NOTE_SELECTION);
}

static double typical_weight(const struct noise *noise, const prof_profile *profile)
{
    const struct metric *metric = &profile->metrics[noise->metric];
    double sum = (double)profile_sum(profile, noise->metric);
    if (noise->source == NOISE_NONE)
        return 0;
    if (noise->source == NOISE_TIMING)
        return timing_weight(profile, noise->metric);
    if (noise->source == NOISE_UNKNOWN)
        return common_factor(profile, noise->metric);
    if (noise->source == NOISE_HEAP && metric->unit == UNIT_BYTES)
        return (double)profile->heading.heap_interval;
    double weight = mean_weight(noise, profile, true);
    if (weight == 0)
        weight = mean_weight(noise, profile, false);
    if (weight == 0 && noise->count_metric != NO_METRIC)
        weight = sum; /* it was too short for one sample */
    return fmax(weight, 1);
}

struct noise noise_of_metric(const prof_profile *profile, size_t metric)
{
    struct noise noise = {.metric = metric, .count_metric = find_count_metric(profile, metric)};
    noise.source = find_source(profile, &profile->metrics[metric], noise.count_metric);
    noise.weight = typical_weight(&noise, profile);
    for (size_t sample = 1; sample < profile->sample_count; sample++)
        noise.variance += noise_variance(&noise, profile, sample);
    noise.whole_weight = whole_was_measured(profile, metric) ? timing_weight(profile, metric) : 0;
    return noise;
}

/* How far below and above it the true figure may lie: the score interval of a Poisson count, which holds at 0 too. */
static struct interval margins(struct estimate estimate, double z)
{
    double shift = z * z * estimate.weight / 2, spread = sqrt(shift * (2 * estimate.value + shift));
    return (struct interval){spread - shift, spread + shift};
}

/* Newcombe's way to join two such intervals. */
struct interval noise_interval(struct estimate old, struct estimate new, double z)
{
    struct interval before = margins(old, z), after = margins(new, z);
    double change = new.value - old.value;
    return (struct interval){change - sqrt(after.low * after.low + before.high * before.high),
                             change + sqrt(after.high * after.high + before.low * before.low)};
}

/* Bonferroni's rule. The two tails of the normal distribution beyond z hold just under sqrt(2/pi) exp(-z²/2) / z. */
double noise_z(size_t intervals)
{
    double tails = FALSE_ALARM_RATE / fmax((double)intervals, 1), z = 3;
    for (int step = 0; step < 8; step++)
        z = sqrt(-2 * log(tails * z * sqrt(M_PI / 2)));
    return z;
}
