#include "model/precision.h"

#include <math.h>

#include "model/metric.h"

#define EVEN_ENOUGH 0.9 /* of the effective number to the real one */

struct weights weights_of_sample(const prof_profile *profile, size_t sample)
{
    size_t times = profile_metric_index(profile, PROF_METRIC_TIME);
    size_t counts = profile_metric_index(profile, PROF_METRIC_SAMPLES);
    if (counts == NO_METRIC)
        return (struct weights){0};
    double count = (double)profile->metrics[counts].values[sample];
    double kept = profile->weight_squares ? profile->weight_squares[sample] : 0;
    if (times == NO_METRIC || (count == 0 && kept == 0))
        return (struct weights){.count = count};
    /* Queued time has weights but no samples of its own: it is shared out by those of the running time. */
    double ns = (double)profile->metrics[times].values[sample], least = count > 0 ? ns * ns / count : 0;
    return (struct weights){count, ns, kept < least ? least : kept > ns * ns ? ns * ns : kept};
}

void weights_add(struct weights *sum, struct weights part)
{
    sum->count += part.count;
    sum->ns += part.ns;
    sum->squares += part.squares;
}

struct weights weights_of_profile(const prof_profile *profile)
{
    struct weights sum = {0};
    for (size_t i = 1; i < profile->sample_count; i++)
        weights_add(&sum, weights_of_sample(profile, i));
    return sum;
}

double weights_effective_count(struct weights weights)
{
    double effective = weights.squares > 0 ? weights.ns * weights.ns / weights.squares : weights.count;
    return weights.count > 0 && effective > weights.count ? weights.count : effective;
}

bool weights_are_uneven(struct weights weights)
{
    return weights_effective_count(weights) < EVEN_ENOUGH * weights.count;
}

/* The variance of a ratio: each sample inside the part pulls its share up, and each outside pulls it down. */
double weights_share_error(struct weights part, struct weights whole)
{
    if (whole.ns <= 0)
        return 0;
    double share = part.ns / whole.ns, outside = whole.squares > part.squares ? whole.squares - part.squares : 0;
    return 2 * sqrt(part.squares * (1 - share) * (1 - share) + outside * share * share) / whole.ns;
}
