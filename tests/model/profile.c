#include <stdio.h>

#include "base/array.h"
#include "model/durations.h"
#include "model/metric.h"
#include "tests/model/suite.h"

#define BAD "\xef\xbf\xbd"

static const char *const cleaned[][2] = {
    {"plain", "plain"},
    {"a\nb\tc\x1b[0m\x7f", "a b c [0m "},
    {"\xc3\xbc\xe9\x96\xa2\xf0\x9f\x94\xa5", "\xc3\xbc\xe9\x96\xa2\xf0\x9f\x94\xa5"},
    {"c1 \xc2\x9b separator \xe2\x80\xa8", "c1   separator  "},
    {"cut \xe9\x96", "cut " BAD BAD},
    {"overlong \xc0\xaf", "overlong " BAD BAD},
    {"surrogate \xed\xa0\x80", "surrogate " BAD BAD BAD},
    {"too high \xf4\x90\x80\x80", "too high " BAD BAD BAD BAD},
};

START_TEST(strings_are_clean_and_shared)
{
    prof_profile *profile = profile_create();
    const char *copy = profile_string(profile, cleaned[_i][0]);
    ck_assert_str_eq(copy, cleaned[_i][1]);
    ck_assert_ptr_eq(copy, profile_string(profile, cleaned[_i][1]));
    ck_assert_ptr_eq(profile_string(profile, NULL), profile_string(profile, ""));
    prof_profile_free(profile);
}
END_TEST

START_TEST(equal_items_keep_their_index_as_tables_grow)
{
    prof_profile *profile = profile_create();
    uint32_t frame = profile_frame(profile, (struct frame){.line = 1});
    size_t metric = profile_metric(profile, PROF_METRIC_TIME, true);
    bool kept = true;
    for (int round = 0; round < 2; round++) {
        for (uint32_t node = 1; node <= 10000; node++) {
            kept &= profile_node(profile, node - 1, frame) == node;
            profile_add(profile, node, 0, metric, node);
        }
    }
    ck_assert(kept);
    ck_assert_uint_eq(profile->sample_count, 10001);
    ck_assert_uint_eq(profile_sum(profile, metric), 10000 * 10001);
    ck_assert_uint_eq(profile_sum(profile, profile_metric(profile, PROF_METRIC_CALLS, true)), 0);
    prof_profile_free(profile);
}
END_TEST

START_TEST(labels_are_sorted_and_the_last_wins)
{
    prof_profile *profile = profile_create();
    struct label given[] = {{"z", "1"}, {"a", "2"}, {"z", "3"}}, tidy[] = {{"a", "2"}, {"z", "3"}};
    uint32_t context = profile_context(profile, (struct context){.labels = given, .label_count = 3});
    ck_assert_uint_eq(context, profile_context(profile, (struct context){.labels = tidy, .label_count = 2}));
    ck_assert_uint_eq(profile->contexts[context].label_count, 2);
    ck_assert_str_eq(profile->contexts[context].labels[1].value, "3");
    ck_assert_uint_eq(profile_context(profile, (struct context){0}), 0);
    prof_profile_free(profile);
}
END_TEST

START_TEST(a_cost_without_a_stack_is_unknown_and_sums_stop_at_the_cap)
{
    prof_profile *profile = profile_create();
    size_t metric = profile_metric(profile, PROF_METRIC_TIME, true);
    profile_add(profile, ROOT_NODE, 0, metric, 5);
    profile_add(profile, ROOT_NODE, 0, metric, UINT64_MAX);
    ck_assert_str_eq(profile->functions[node_function(profile, profile->samples[1].node)].name, UNKNOWN_NAME);
    ck_assert_uint_eq(profile_sum(profile, metric), INT64_MAX);
    prof_profile_free(profile);
}
END_TEST

START_TEST(metrics_are_limited_and_exact_only_if_always)
{
    prof_profile *profile = profile_create();
    profile_metric(profile, PROF_METRIC_TIME, false);
    ck_assert(!profile->metrics[profile_metric(profile, PROF_METRIC_TIME, true)].exact);
    for (int i = 0; i < MAX_METRICS; i++) {
        ck_assert_ok(profile_status(profile));
        char name[16];
        (void)snprintf(name, sizeof name, "m%d", i);
        profile_foreign_metric(profile, name, UNIT_COUNT);
    }
    ck_assert_int_eq(profile_status(profile), PROF_ERR_INVALID);
    ck_assert_contains(prof_last_error(), "at most 32 metrics");
    prof_profile_free(profile);
}
END_TEST

START_TEST(durations_merge_and_give_percentiles)
{
    prof_profile *profile = profile_create();
    struct duration_bucket first[] = {{900, 4}, {100, 40}}, second[] = {{100, 10}, {200, 45}, {5000, 1}, {7, 0}};
    profile_add_durations(profile, &(struct durations){.label = {"route", "/"}, 950, first, ARRAY_LENGTH(first)});
    profile_add_durations(profile, &(struct durations){.label = {"route", "/"}, 4900, second, ARRAY_LENGTH(second)});
    ck_assert_uint_eq(profile->durations_count, 1);
    const struct durations *merged = &profile->durations[0];
    ck_assert_uint_eq(merged->bucket_count, 4);
    ck_assert_uint_eq(durations_count(merged), 100);
    ck_assert_uint_eq(durations_percentile(merged, 50), 100);
    ck_assert_uint_eq(durations_percentile(merged, 51), 200);
    ck_assert_uint_eq(durations_percentile(merged, 99), 900);
    ck_assert_uint_eq(durations_percentile(merged, 100), 4900);
    prof_profile_free(profile);
}
END_TEST

void add_profile_tests(Suite *suite)
{
    TCase *tests = add_case(suite, "profile");
    tcase_add_loop_test(tests, strings_are_clean_and_shared, 0, ARRAY_LENGTH(cleaned));
    tcase_add_test(tests, equal_items_keep_their_index_as_tables_grow);
    tcase_add_test(tests, labels_are_sorted_and_the_last_wins);
    tcase_add_test(tests, a_cost_without_a_stack_is_unknown_and_sums_stop_at_the_cap);
    tcase_add_test(tests, metrics_are_limited_and_exact_only_if_always);
    tcase_add_test(tests, durations_merge_and_give_percentiles);
}
