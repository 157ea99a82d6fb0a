/* The chances are those of SciPy 1.10's mannwhitneyu and binomtest. */
#include <stdlib.h>

#include "tests/support/support.h"

#include "base/array.h"
#include "cli/compare/rank_test.h"
#include "testing/bench/statistics.h"

#define LONGEST 400

/* Item i is start + i * step % modulus. */
struct series {
    size_t count;
    double start;
    size_t step, modulus;
};

static const struct {
    struct series one, other;
    double chance;
} sums[] = {
    {{3, 0, 1, 99}, {3, 10, 1, 99}, 0.1},
    {{4, 0, 1, 99}, {4, 10, 1, 99}, 0.0285714285714},
    {{10, 0, 1, 99}, {10, 20, 1, 99}, 1.08250882245e-05},
    {{10, 0, 7, 31}, {10, 9.5, 5, 29}, 0.123005477495},
    {{2, 0, 7, 31}, {17, 2.5, 5, 29}, 0.0701754385965},
    {{30, 0, 37, 101}, {30, 20.5, 41, 103}, 0.00144322053988},
    {{30, 0, 1, 99}, {30, 50, 1, 99}, 1.69112338921e-17},
    {{6, 0, 2, 99}, {6, 1, 2, 99}, 0.699134199134},
    {{31, 0, 37, 101}, {30, 20.5, 41, 103}, 0.00317602098807},
    {{400, 0, 37, 1009}, {300, 50.5, 41, 1013}, 0.0146067273265},
    {{10, 0, 1, 4}, {12, 1, 1, 5}, 0.0312692822044},
    {{5, 1, 0, 9}, {5, 2, 0, 9}, 0.00397675170979},
};

static const struct {
    size_t above, below;
    double chance;
} signs[] = {
    {6, 0, 0.03125},
    {0, 10, 0.001953125},
    {9, 1, 0.021484375},
    {5, 5, 1},
    {7, 18, 0.0432852506638},
    {130, 70, 2.65287555953e-05},
    {2400, 2600, 0.00488364973752},
};

static double *fill(double *values, struct series series)
{
    for (size_t i = 0; i < series.count; i++)
        values[i] = series.start + (double)(i * series.step % series.modulus);
    qsort(values, series.count, sizeof *values, compare_reals);
    return values;
}

START_TEST(rank_sums_agree_with_scipy)
{
    double one[LONGEST], other[LONGEST];
    size_t one_count = sums[_i].one.count, other_count = sums[_i].other.count;
    fill(one, sums[_i].one);
    fill(other, sums[_i].other);
    ck_assert_double_eq_tol(rank_sum_test(one, one_count, other, other_count) / sums[_i].chance, 1, 1e-9);
    ck_assert_double_eq_tol(rank_sum_test(other, other_count, one, one_count) / sums[_i].chance, 1, 1e-9);
}
END_TEST

START_TEST(signs_agree_with_scipy)
{
    ck_assert_double_eq_tol(sign_test(signs[_i].above, signs[_i].below) / signs[_i].chance, 1, 1e-9);
}
END_TEST

START_TEST(equal_values_prove_nothing)
{
    const double equal[] = {5, 5, 5, 5};
    ck_assert_double_eq(rank_sum_test(equal, 4, equal, 4), 1);
    ck_assert_double_eq(sign_test(0, 0), 1);
}
END_TEST

START_TEST(the_least_chance_is_that_of_samples_far_apart)
{
    ck_assert_double_eq_tol(rank_sum_least(3, 3), sums[0].chance, 1e-12);
    ck_assert_double_eq_tol(rank_sum_least(4, 4), sums[1].chance, 1e-12);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("rank tests");
    TCase *tests = add_case(suite, "chances");
    tcase_add_loop_test(tests, rank_sums_agree_with_scipy, 0, ARRAY_LENGTH(sums));
    tcase_add_loop_test(tests, signs_agree_with_scipy, 0, ARRAY_LENGTH(signs));
    tcase_add_test(tests, equal_values_prove_nothing);
    tcase_add_test(tests, the_least_chance_is_that_of_samples_far_apart);
    return suite;
}
