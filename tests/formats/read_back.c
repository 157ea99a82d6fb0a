/* Our own callgrind files and pages, read again. */
#include <string.h>

#include "model/metric.h"
#include "model/summary.h"
#include "model/timeline.h"
#include "tests/formats/suite.h"

static prof_profile *read_back(const prof_profile *profile, const char *path)
{
    struct buffer bytes = {0};
    prof_profile *copy;
    ck_assert_int_eq(formats_for_path(path)->write(profile, &bytes), PROF_OK);
    ck_assert_msg(formats_read(bytes.data, bytes.size, path, &copy) == PROF_OK, "%s", prof_last_error());
    buffer_free(&bytes);
    return copy;
}

static struct cost cost_by_name(const prof_profile *profile, prof_metric id, const char *name)
{
    struct summary summary;
    struct cost sum = {0};
    ck_assert_int_eq(summary_build(profile, SUMMARY_FUNCTIONS, &summary), PROF_OK);
    for (size_t i = 1; i < profile->function_count; i++) {
        if (strcmp(profile->functions[i].name, name) != 0)
            continue;
        sum.self += cost_at(summary.function_costs, profile_metric_index(profile, id), i).self;
        sum.total += cost_at(summary.function_costs, profile_metric_index(profile, id), i).total;
    }
    summary_free(&summary);
    return sum;
}

START_TEST(callgrind_keeps_every_own_cost_in_every_metric)
{
    prof_profile *profile = sample_profile((uint64_t)_i, 60), *copy = read_back(profile, "a.callgrind");
    ck_assert_int_eq(copy->heading.clock, profile->heading.clock);
    ck_assert_int_eq(copy->metrics[copy->default_metric].id, profile->metrics[profile->default_metric].id);
    for (const struct metric *metric = profile->metrics; metric < profile->metrics + profile->metric_count; metric++)
        for (const struct function *at = profile->functions + 1; at < profile->functions + profile->function_count;
             at++)
            if (metric->id && at->name[0] != ' ' && at->name[strlen(at->name) - 1] != ' ')
                ck_assert_uint_eq(cost_by_name(copy, metric->id, at->name).self,
                                  cost_by_name(profile, metric->id, at->name).self);
    prof_profile_free(profile);
    prof_profile_free(copy);
}
END_TEST

START_TEST(callgrind_keeps_totals_or_says_how_far_off_they_are)
{
    prof_profile *profile = profile_create();
    sample_add(profile, "main;even", PROF_METRIC_TIME, 20);
    sample_add(profile, "main;even;odd", PROF_METRIC_TIME, 30);
    sample_add(profile, "main;even;odd;even;leaf", PROF_METRIC_TIME, 50);
    prof_profile *copy = read_back(profile, "a.callgrind");
    ck_assert_uint_eq(cost_by_name(copy, PROF_METRIC_TIME, "main").total, 100);
    ck_assert_uint_eq(cost_by_name(copy, PROF_METRIC_TIME, "even").total, 100);
    ck_assert_uint_eq(cost_by_name(copy, PROF_METRIC_TIME, "leaf").total, 50);
    ck_assert_contains(copy->notes[0], "The furthest off is odd");
    ck_assert_contains(copy->notes[0], "80.0% in the file");
    ck_assert_uint_eq(cost_by_name(copy, PROF_METRIC_TIME, "[root]").total, 0);
    ck_assert_uint_eq(profile_metric_index(copy, PROF_METRIC_CALLS), NO_METRIC);
    prof_profile_free(profile);
    prof_profile_free(copy);
}
END_TEST

START_TEST(a_page_keeps_its_timeline)
{
    prof_profile *profile = sample_frames(), *copy = read_back(profile, "a.html");
    ck_assert_uint_gt(profile->timeline.event_count, 100);
    ck_assert_uint_eq(copy->timeline.event_count, profile->timeline.event_count);
    prof_profile_free(profile);
    prof_profile_free(copy);
}
END_TEST

START_TEST(a_page_says_when_it_could_not_keep_its_timeline)
{
    prof_profile *profile = sample_frames();
    struct timeline_event event = {.kind = TIMELINE_SAMPLE, .subject = sample_node(profile, "main")};
    uint64_t seed = 1;
    for (event.start_ns = SAMPLE_START_NS; profile->timeline.event_count < 200000;) {
        event.start_ns += sample_random(&seed, 1u << 30);
        event.value = sample_random(&seed, 1u << 30);
        profile_add_event(profile, event);
    }
    prof_profile *copy = read_back(profile, "a.html");
    ck_assert_uint_eq(copy->timeline.event_count, 0);
    ck_assert_uint_eq(profile_sum_by_id(copy, PROF_METRIC_TIME), profile_sum_by_id(profile, PROF_METRIC_TIME));
    ck_assert_contains(copy->notes[copy->note_count - 1], "no room to keep its timeline");
    prof_profile_free(profile);
    prof_profile_free(copy);
}
END_TEST

void add_read_back_tests(Suite *suite)
{
    TCase *tests = add_case(suite, "read back");
    tcase_add_loop_test(tests, callgrind_keeps_every_own_cost_in_every_metric, 1, 3);
    tcase_add_test(tests, callgrind_keeps_totals_or_says_how_far_off_they_are);
    tcase_add_test(tests, a_page_keeps_its_timeline);
    tcase_add_test(tests, a_page_says_when_it_could_not_keep_its_timeline);
}
