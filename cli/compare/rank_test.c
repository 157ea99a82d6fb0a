#include "cli/compare/rank_test.h"

#include <math.h>
#include <stdint.h>

#include "testing/bench/statistics.h"

/* Up to this, the count of arrangements fits in 64 bits. */
#define MOST_EXACT_EACH 30

static double normal_chance(double statistic, double mean, double variance)
{
    if (!(variance > 0))
        return 1;
    return fmin(1, erfc((fabs(statistic - mean) - 0.5) / sqrt(2 * variance)));
}

/* `ways[k]` of the equally likely arrangements have the statistic k, up to `most`. They lie symmetrically. */
static double exact_chance(const uint64_t *ways, size_t most, size_t statistic)
{
    size_t nearer_end = statistic < most - statistic ? statistic : most - statistic;
    uint64_t tail = 0, all = 0;
    for (size_t k = 0; k <= most; k++) {
        all += ways[k];
        tail += k <= nearer_end ? ways[k] : 0;
    }
    return fmin(1, 2 * (double)tail / (double)all);
}

static double tie_term(size_t tied)
{
    return pow((double)tied, 3) - (double)tied;
}

/* The counts are the coefficients of the product over i of (1 - q^(n+i)) / (1 - q^i). Wrapping cancels out. */
static double exact_rank_sum(size_t m, size_t n, size_t u)
{
    uint64_t ways[MOST_EXACT_EACH * MOST_EXACT_EACH + 1] = {1};
    for (size_t i = 1; i <= m; i++) {
        for (size_t k = m * n; k >= n + i; k--)
            ways[k] -= ways[k - n - i];
        for (size_t k = i; k <= m * n; k++)
            ways[k] += ways[k - i];
    }
    return exact_chance(ways, m * n, u);
}

static size_t count_equal(const double *sorted, size_t count, double value)
{
    size_t equal = 0;
    while (equal < count && sorted[equal] == value)
        equal++;
    return equal;
}

double rank_sum_test(const double *one, size_t one_count, const double *other, size_t other_count)
{
    double u = 0, ties = 0; /* U counts the pairs in which `one` is larger, and ties as halves */
    for (size_t i = 0, j = 0; i < one_count || j < other_count;) {
        double value = j == other_count || (i < one_count && one[i] < other[j]) ? one[i] : other[j];
        size_t here = count_equal(one + i, one_count - i, value),
               there = count_equal(other + j, other_count - j, value);
        u += (double)here * ((double)j + (double)there / 2);
        ties += tie_term(here + there);
        i += here;
        j += there;
    }
    if (ties == 0 && one_count <= MOST_EXACT_EACH && other_count <= MOST_EXACT_EACH)
        return exact_rank_sum(one_count, other_count, (size_t)u);
    double pairs = (double)one_count * (double)other_count, all = (double)(one_count + other_count);
    return normal_chance(u, pairs / 2, pairs / 12 * (all + 1 - ties / (all * (all - 1))));
}

double rank_sum_least(size_t one_count, size_t other_count)
{
    double chance = 2;
    for (size_t i = 1; i <= one_count; i++)
        chance *= (double)i / (double)(other_count + i);
    return fmin(1, chance);
}

double sign_test(size_t above, size_t below)
{
    return fmin(1, 2 * chance_of_at_most(above < below ? above : below, above + below));
}
