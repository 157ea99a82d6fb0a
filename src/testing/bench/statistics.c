#include "testing/bench/statistics.h"

#include <math.h>
#include <stdbool.h>
#include <stdlib.h>

#define TAIL 0.025
#define FENCE 1.5           /* interquartile ranges */
#define HARMLESS_SHARE 0.01 /* of the median: steady times have fences so close that any jitter would count */

int compare_reals(const void *one, const void *other)
{
    double a = *(const double *)one, b = *(const double *)other;
    return (a > b) - (a < b);
}

static double quantile(const double *sorted, size_t count, double share)
{
    double place = share * (double)(count - 1);
    size_t below = (size_t)place;
    return below + 1 < count ? sorted[below] + (place - (double)below) * (sorted[below + 1] - sorted[below])
                             : sorted[below];
}

/* In logarithms, since 2^-tosses can underflow. */
double chance_of_at_most(size_t heads, size_t tosses)
{
    double log_chance = -(double)tosses * M_LN2, sum = exp(log_chance);
    for (size_t i = 0; i < heads; i++) {
        log_chance += log((double)(tosses - i) / (double)(i + 1));
        sum += exp(log_chance);
    }
    return sum;
}

/* The largest rank, from 1, whose value is above the true median with a chance of at most TAIL; 0 if there is none. */
static size_t lower_rank(size_t count)
{
    size_t low = 0, high = count / 2;
    while (low < high) {
        size_t rank = (low + high + 1) / 2;
        if (chance_of_at_most(rank - 1, count) <= TAIL)
            low = rank;
        else
            high = rank - 1;
    }
    return low;
}

static size_t count_outliers(const double *sorted, size_t count, double median)
{
    double first = quantile(sorted, count, 0.25), third = quantile(sorted, count, 0.75);
    double reach = FENCE * (third - first);
    size_t outliers = 0;
    for (size_t i = 0; i < count; i++) {
        bool is_outside = sorted[i] < first - reach || sorted[i] > third + reach;
        outliers += is_outside && fabs(sorted[i] - median) > HARMLESS_SHARE * median;
    }
    return outliers;
}

struct estimate estimate_median(double *values, size_t count)
{
    struct estimate estimate = {.median = NAN, .low = NAN, .high = NAN};
    if (count == 0)
        return estimate;
    qsort(values, count, sizeof *values, compare_reals);
    estimate.median = quantile(values, count, 0.5);
    estimate.outliers = count_outliers(values, count, estimate.median);
    size_t rank = lower_rank(count);
    if (rank > 0) {
        estimate.low = values[rank - 1];
        estimate.high = values[count - rank];
    }
    return estimate;
}
