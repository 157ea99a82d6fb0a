#include "testing/bench/statistics.h"

#include <math.h>

#include "tests/testing/bench/cases.h"

#include "testing/bench/figures.h"

/* The ranks are scipy.stats.binom.ppf(0.025, count, 0.5). */
static const struct {
    size_t count, rank;
} intervals[] = {{6, 1}, {8, 1}, {9, 2}, {10, 2}, {12, 3}, {20, 6}, {100, 40}, {5000, 2431}};

START_TEST(the_interval_has_the_binomial_ranks)
{
    static double values[5000];
    size_t count = intervals[_i].count;
    for (size_t i = 0; i < count; i++)
        values[i] = (double)(count - i);
    struct estimate estimate = estimate_median(values, count);
    ck_assert_double_eq(estimate.median, (double)(count + 1) / 2);
    ck_assert_double_eq(estimate.low, (double)intervals[_i].rank);
    ck_assert_double_eq(estimate.high, (double)(count + 1 - intervals[_i].rank));
    ck_assert_uint_eq(estimate.outliers, 0);
}
END_TEST

START_TEST(few_values_have_no_interval)
{
    struct estimate estimate = estimate_median((double[]){5, 1, 4, 2, 3}, 5);
    ck_assert_double_eq(estimate.median, 3);
    ck_assert(isnan(estimate.low) && isnan(estimate.high));
    ck_assert(isnan(estimate_median(NULL, 0).median));
}
END_TEST

START_TEST(outliers_are_far_from_the_rest)
{
    ck_assert_uint_eq(estimate_median((double[]){50, 99, 100, 100, 101, 101, 102, 900}, 8).outliers, 2);
    ck_assert_uint_eq(estimate_median((double[]){100, 100, 100, 100, 100, 100, 100, 100.5}, 8).outliers, 0);
}
END_TEST

START_TEST(figures_keep_their_fractions)
{
    const struct {
        struct value_text made;
        const char *wanted;
    } cases[] = {
        {format_time(0.384), "0.38 ns"},
        {format_time(12.34), "12.3 ns"},
        {format_time(99.99), "100 ns"},
        {format_time(12345), "12.3 us"},
        {format_time(NAN), "-"},
        {format_mean(0.002, UNIT_COUNT), "0.0020"},
        {format_mean(2, UNIT_COUNT), "2"},
        {format_mean(2.5, UNIT_BYTES), "2.50 B"},
        {format_rate(999.9, UNIT_COUNT), "1.00 k/s"},
        {format_rate(1536, UNIT_BYTES), "1.50 KiB/s"},
        {format_rate(INFINITY, UNIT_BYTES), "-"},
        {format_ratios(0.988, 250), "-1.2% .. 250x"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        ck_assert_str_eq(cases[i].made.text, cases[i].wanted);
}
END_TEST

void add_statistics_tests(Suite *suite)
{
    TCase *tests = add_case(suite, "statistics");
    tcase_add_loop_test(tests, the_interval_has_the_binomial_ranks, 0, sizeof intervals / sizeof *intervals);
    tcase_add_test(tests, few_values_have_no_interval);
    tcase_add_test(tests, outliers_are_far_from_the_rest);
    tcase_add_test(tests, figures_keep_their_fractions);
}
