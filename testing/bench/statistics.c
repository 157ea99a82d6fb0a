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

/*
 * How many values lie under the true median is binomial. This is the largest rank, from 1, whose value is above the
 * median with a chance of at most TAIL; 0 if there is none. Logarithms, since 2^-count can underflow.
 */
static size_t lower_rank(size_t count)
{
    double log_chance = -(double)count * M_LN2, tail = 0;
    for (size_t rank = 0;; rank++) {
        tail += exp(log_chance);
        if (tail > TAIL)
            return rank;
        log_chance += log((double)(count - rank) / (double)(rank + 1));
    }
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
