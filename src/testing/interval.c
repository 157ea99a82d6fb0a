#include "testing/interval.h"

#include <math.h>

#include "model/precision.h"

/* 99% of a normal distribution is within this many standard deviations. */
#define Z 2.5758

/* An end of Wilson's score interval, which unlike the normal one holds for shares near 0 and 1. */
static double wilson(double share, double samples, double z)
{
    double spread = z * sqrt(fmax(0, share * (1 - share)) / samples + z * z / (4 * samples * samples));
    return fmin(1, fmax(0, (share + z * z / (2 * samples) + spread) / (1 + z * z / samples)));
}

struct interval interval_of_exact_figure(const struct attribution *attribution)
{
    double spent = (double)attribution->spent;
    return (struct interval){.low = spent, .high = spent, .low_with_unknown = spent + (double)attribution->unknown};
}

struct interval interval_of_sampled_time(const struct attribution *attribution)
{
    const prof_profile *profile = attribution->profile;
    struct weights whole = {0};
    double unknown = 0;
    for (size_t index = 0; index < profile->sample_count; index++) {
        enum cost_class kind = attribution->classes[profile->samples[index].node];
        struct weights weights = kind == COST_FRAMEWORK ? (struct weights){0} : weights_of_sample(profile, index);
        weights_add(&whole, weights);
        unknown += kind == COST_UNKNOWN ? weights.ns : 0;
    }
    double sampled = whole.ns;
    if (sampled == 0)
        return (struct interval){.high = (double)attribution->total, .is_estimate = true};
    double samples = weights_effective_count(whole), spent = (double)attribution->spent;
    double unsampled = (double)attribution->unknown - unknown;
    return (struct interval){
        .low = sampled * wilson(spent / sampled, samples, -Z),
        .high = sampled * wilson(spent / sampled, samples, Z),
        .low_with_unknown = sampled * wilson((spent + unknown) / sampled, samples, -Z) + unsampled,
        .is_estimate = true,
        .samples = samples,
    };
}
