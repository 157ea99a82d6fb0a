/* Order statistics, which assume nothing about the shape of the noise and shrug off outliers. */
#pragma once
#include <stddef.h>

/* Fewer values than this have no 95% interval. */
#define FEWEST_FOR_INTERVAL 6

struct estimate {
    double median;    /* NaN of no values */
    double low, high; /* its 95% confidence interval, or NaN */
    size_t outliers;  /* values beyond Tukey's fences, and over 1% from the median */
};

/* Sorts the values. */
struct estimate estimate_median(double *values, size_t count);

/* Of a fair coin. */
double chance_of_at_most(size_t heads, size_t tosses);

/* For qsort. */
int compare_reals(const void *one, const void *other);
