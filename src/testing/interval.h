/* How far sampled time may be from the truth. */
#pragma once
#include "testing/attribution.h"

/* In the metric's unit. For a figure that was not sampled, the first two are the figure itself. */
struct interval {
    double low, high;
    double low_with_unknown; /* if what is of unknown origin was the function's too */
    bool is_estimate;
    double samples; /* as many of equal weight would tell as much */
};

struct interval interval_of_exact_figure(const struct attribution *attribution);

/* The 99% confidence interval of the function's time. The profile has PROF_METRIC_SAMPLES. */
struct interval interval_of_sampled_time(const struct attribution *attribution);
