/*
 * How far a profile's figures may be from those of another run of the same work. A figure is a sum of samples that
 * arrive at random, so its variance is the sum of their squared weights, and adds up over stacks as the figure does.
 */
#pragma once
#include "model/profile.h"

enum noise_source {
    NOISE_NONE,    /* it was counted */
    NOISE_SAMPLES, /* the profile says how many samples or events are behind each figure */
    NOISE_HEAP,    /* a block is sampled with a chance that grows with its size */
    NOISE_TIMING,  /* durations that were measured, and still differ from run to run */
    NOISE_UNKNOWN, /* the file does not say, so the least that its figures allow is assumed */
};

/* Of one metric of a profile. */
struct noise {
    enum noise_source source;
    size_t metric, count_metric;
    double weight; /* of a typical sample; 0 if there is no noise */
    double variance;
    double whole_weight; /* for the sum of all, if that is known better than its samples tell; or 0 */
};

struct noise noise_of_metric(const prof_profile *profile, size_t metric);
double noise_variance(const struct noise *noise, const prof_profile *profile, size_t sample);

/* A figure, and the weight of the samples behind it: its variance over its value. */
struct estimate {
    double value, weight;
};

struct interval {
    double low, high;
};

/* Of `new` less `old`, `z` standard errors wide on either side. */
struct interval noise_interval(struct estimate old, struct estimate new, double z);

/* The `z` at which this many intervals all hold, 19 times in 20. */
double noise_z(size_t intervals);
