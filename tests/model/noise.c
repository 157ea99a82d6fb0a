/* A diff tells changes from noise. Runs are simulated, so that the truth is known. */
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/array.h"
#include "model/diff.h"
#include "model/metric.h"
#include "tests/model/suite.h"

#define FUNCTIONS 40
#define TRIALS 200
#define MS 1e6
#define HEAP_INTERVAL 65536

static uint64_t seed = 1;

static double uniform(void)
{
    return (sample_random(&seed, 1 << 30) + 0.5) / (1 << 30);
}

static uint64_t poisson(double mean)
{
    uint64_t count = 0;
    for (double left = mean + log(uniform()); left > 0; count++)
        left += log(uniform());
    return count;
}

static uint32_t node_of(prof_profile *profile, size_t function)
{
    char stack[32];
    snprintf(stack, sizeof stack, "main;f%zu", function);
    return sample_node(profile, stack);
}

static void add_samples(prof_profile *profile, uint32_t node, uint64_t count, double weight_ns)
{
    profile_add(profile, node, 0, profile_metric(profile, PROF_METRIC_TIME, false), count * (uint64_t)weight_ns);
    profile_add(profile, node, 0, profile_metric(profile, PROF_METRIC_SAMPLES, false), count);
    profile_add_weight_squares(profile, node, 0, (double)count * weight_ns * weight_ns);
}

/* Function i takes 400 ms / i, and f1 `factor` times that. Half of it is sampled at each of two periods. */
static prof_profile *timed_run(double factor, const double periods_ms[2])
{
    prof_profile *profile = profile_create();
    for (size_t i = 1; i <= FUNCTIONS; i++)
        for (size_t half = 0; half < 2; half++)
            add_samples(profile, node_of(profile, i),
                        poisson((i == 1 ? factor : 1) * 200 / (double)i / periods_ms[half]), periods_ms[half] * MS);
    return profile;
}

static void add_blocks(prof_profile *profile, uint32_t node, double size, double blocks)
{
    double chance = -expm1(-size / HEAP_INTERVAL), sampled = 0;
    for (double at = ceil(log(uniform()) / log1p(-chance)); at <= blocks; sampled++)
        at += ceil(log(uniform()) / log1p(-chance));
    profile_add(profile, node, 0, profile_metric(profile, PROF_METRIC_ALLOC_BYTES, false),
                (uint64_t)(sampled * size / chance));
    profile_add(profile, node, 0, profile_metric(profile, PROF_METRIC_ALLOC_COUNT, false),
                (uint64_t)(sampled / chance));
}

/* Function i allocates 16 MiB / i, in blocks of 16 bytes to 256 KiB. Ten more each double a buffer again and again. */
static prof_profile *heap_run(double factor)
{
    prof_profile *profile = profile_create();
    profile->heading.heap_interval = HEAP_INTERVAL;
    for (size_t i = 1; i <= FUNCTIONS; i++) {
        double size = 16 << i % 15;
        add_blocks(profile, node_of(profile, i), size, floor((i == 1 ? factor : 1) * (16 << 20) / (double)i / size));
    }
    for (size_t i = 1; i <= 10; i++)
        for (unsigned size = 64; size <= 1 << 20; size *= 2)
            add_blocks(profile, node_of(profile, FUNCTIONS + i), size, 2);
    return profile;
}

static struct change change_of(const struct diff *diff, const char *name)
{
    size_t function = 1;
    while (function < diff->pair->function_count && strcmp(diff->pair->functions[function].name, name) != 0)
        function++;
    ck_assert_uint_lt(function, diff->pair->function_count);
    return diff_change(diff, diff->summary.function_costs, function, DIFF_SELF);
}

static const struct {
    const char *metric;
    double periods_ms[DIFF_SIDES][2];
    double f1; /* its true cost */
} kinds[] = {
    {"time", {{1, 1}, {1, 1}}, 400 * MS},      {"time", {{0.2, 4}, {0.2, 4}}, 400 * MS},
    {"time", {{4, 4}, {0.5, 0.5}}, 400 * MS},  {"alloc_bytes", {{0}}, 16 << 20},
    {"alloc_count", {{0}}, (16 << 20) / 32.0},
};

/* Returns whether any change was clear. */
static bool simulate(int kind, double factor, struct change *f1)
{
    bool is_time = strcmp(kinds[kind].metric, "time") == 0;
    prof_profile *old = is_time ? timed_run(1, kinds[kind].periods_ms[DIFF_OLD]) : heap_run(1);
    prof_profile *new = is_time ? timed_run(factor, kinds[kind].periods_ms[DIFF_NEW]) : heap_run(factor);
    struct diff diff;
    ck_assert_ok(diff_build(old, new, kinds[kind].metric, &diff));
    bool is_clear = diff.clear_selves + diff.clear_totals > 0;
    *f1 = change_of(&diff, "f1");
    diff_free(&diff);
    prof_profile_free(old);
    prof_profile_free(new);
    return is_clear;
}

START_TEST(two_runs_of_the_same_work_seldom_differ)
{
    unsigned alarms = 0;
    for (int trial = 0; trial < TRIALS; trial++)
        alarms += simulate(_i, 1, &(struct change){0});
    ck_assert_uint_le(alarms, TRIALS / 20);
}
END_TEST

START_TEST(a_doubling_is_found_and_lies_in_its_interval)
{
    unsigned found = 0, inside = 0;
    for (int trial = 0; trial < TRIALS / 4; trial++) {
        struct change f1;
        simulate(_i, 2, &f1);
        found += f1.is_clear;
        inside += f1.interval.low < kinds[_i].f1 && kinds[_i].f1 < f1.interval.high;
    }
    ck_assert_uint_eq(found, TRIALS / 4);
    ck_assert_uint_eq(inside, TRIALS / 4);
}
END_TEST

START_TEST(z_is_that_of_the_normal_distribution)
{
    ck_assert_double_eq_tol(noise_z(50), 3.2905, 0.03);
    ck_assert_double_eq_tol(noise_z(5000), 4.4172, 0.02);
    ck_assert(noise_z(0) > 1.96 && noise_z(0) < 2.1);
}
END_TEST

static const struct {
    uint64_t old, new;
    prof_metric metric;
    bool is_clear;
} exact_changes[] = {
    {1000000, 1000001, PROF_METRIC_CALLS, true},
    {0, 1, PROF_METRIC_ALLOC_BYTES, true},
    {7, 7, PROF_METRIC_CALLS, false},
    {100000000, 102000000, PROF_METRIC_TIME, false},
    {100000000, 110000000, PROF_METRIC_TIME, true},
    {200, 900, PROF_METRIC_TIME, false},
};

START_TEST(counts_have_no_noise_and_traced_time_has_a_little)
{
    prof_profile *old = profile_create(), *new = profile_create();
    sample_add(old, "f", exact_changes[_i].metric, exact_changes[_i].old);
    sample_add(new, "f", exact_changes[_i].metric, exact_changes[_i].new);
    struct diff diff;
    ck_assert_ok(diff_build(old, new, NULL, &diff));
    ck_assert(change_of(&diff, "f").is_clear == exact_changes[_i].is_clear);
    diff_free(&diff);
    prof_profile_free(old);
    prof_profile_free(new);
}
END_TEST

static const struct {
    uint64_t passes[DIFF_SIDES], process_key;
    prof_metric metric;
    double old, new;
    const char *warning;
} repeats[] = {
    {{10, 40}, 0, PROF_METRIC_CALLS, 3, 3, NULL},
    {{40, 40}, 0, PROF_METRIC_CALLS, 30, 120, NULL},
    {{1, 4}, 7, PROF_METRIC_CALLS, 30, 120, "different numbers of periods or runs, 1 and 4"},
    {{10, 40}, 0, PROF_METRIC_LIVE_COUNT, 30, 120, "different numbers of passes, 10 and 40"},
    {{0, 40}, 0, PROF_METRIC_CALLS, 30, 120, "The new profile covers 40 passes"},
};

START_TEST(different_numbers_of_passes_are_divided_out_or_pointed_out)
{
    prof_profile *sides[DIFF_SIDES];
    for (enum diff_side side = DIFF_OLD; side < DIFF_SIDES; side++) {
        sides[side] = profile_create();
        sample_add(sides[side], "f", repeats[_i].metric, side == DIFF_OLD ? 30 : 120);
        sides[side]->heading.passes = repeats[_i].passes[side];
        sides[side]->processes[0].key = repeats[_i].process_key;
    }
    struct diff diff;
    ck_assert_ok(diff_build(sides[DIFF_OLD], sides[DIFF_NEW], NULL, &diff));
    struct change change = change_of(&diff, "f");
    ck_assert(change.old.value == repeats[_i].old && change.new.value == repeats[_i].new);
    ck_assert_uint_eq(diff.pair->note_count, repeats[_i].warning != NULL);
    if (repeats[_i].warning)
        ck_assert_contains(diff.pair->notes[0], repeats[_i].warning);
    diff_free(&diff);
    prof_profile_free(sides[DIFF_OLD]);
    prof_profile_free(sides[DIFF_NEW]);
}
END_TEST

START_TEST(a_change_of_everything_alike_is_pointed_out)
{
    prof_profile *old = profile_create(), *new = profile_create();
    for (size_t i = 1; i <= 3; i++) {
        add_samples(old, node_of(old, i), 1000 * i, MS);
        add_samples(new, node_of(new, i), (_i && i == 1 ? 3000 : 1500) * i, MS);
    }
    struct diff diff;
    ck_assert_ok(diff_build(old, new, NULL, &diff));
    ck_assert_uint_eq(diff.clear_selves, 3);
    ck_assert_uint_eq(diff.pair->note_count, _i == 0);
    diff_free(&diff);
    prof_profile_free(old);
    prof_profile_free(new);
}
END_TEST

START_TEST(the_whole_is_surer_than_its_samples_if_a_clock_measured_it)
{
    prof_profile *old = profile_create(), *new = profile_create();
    add_samples(old, node_of(old, 1), 100, MS);
    add_samples(new, node_of(new, 1), 130, MS);
    old->heading.cpu_ns = new->heading.cpu_ns = _i ? 130 * (uint64_t)MS : 0;
    if (_i == 2) {
        profile_note_on(old, NOTE_SELECTION, "This is a part.");
        profile_note_on(new, NOTE_SELECTION, "This is a part.");
    }
    struct diff diff;
    ck_assert_ok(diff_build(old, new, NULL, &diff));
    ck_assert_str_eq(diff_verdict(&diff), _i == 1 ? "No clear change in any one function" : "No clear change");
    diff_free(&diff);
    prof_profile_free(old);
    prof_profile_free(new);
}
END_TEST

void add_noise_tests(Suite *suite)
{
    TCase *tests = add_case(suite, "noise");
    tcase_add_loop_test(tests, two_runs_of_the_same_work_seldom_differ, 0, ARRAY_LENGTH(kinds));
    tcase_add_loop_test(tests, a_doubling_is_found_and_lies_in_its_interval, 0, ARRAY_LENGTH(kinds));
    tcase_add_loop_test(tests, the_whole_is_surer_than_its_samples_if_a_clock_measured_it, 0, 3);
    tcase_add_test(tests, z_is_that_of_the_normal_distribution);
    tcase_add_loop_test(tests, counts_have_no_noise_and_traced_time_has_a_little, 0, ARRAY_LENGTH(exact_changes));
    tcase_add_loop_test(tests, different_numbers_of_passes_are_divided_out_or_pointed_out, 0, ARRAY_LENGTH(repeats));
    tcase_add_loop_test(tests, a_change_of_everything_alike_is_pointed_out, 0, 2);
}
