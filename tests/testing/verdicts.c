/* Budgets on profiles that are built by hand, so that every figure is known. */
#include "tests/testing/verdicts.h"

#include <stdio.h>
#include <string.h>

#include "base/buffer.h"
#include "tests/model/sample.h"
#include "tests/support/work.h"

#define PERIOD_NS 1000000

static prof_profile *profile;

/* A budget that seems to hold looks at its function's code. */
KEPT __attribute__((used)) static void parse(void)
{
    COMPUTE_STEPS(1);
}

static void add_samples(const char *stack, uint64_t count, uint64_t period)
{
    profile_metric(profile, PROF_METRIC_TIME, false);
    sample_add(profile, stack, PROF_METRIC_TIME, count * period);
    sample_add(profile, stack, PROF_METRIC_SAMPLES, count);
}

static void add_exactly(const char *stack, prof_metric metric, uint64_t value)
{
    size_t index = profile_metric(profile, metric, true);
    profile_add(profile, sample_node(profile, stack), 0, index, value);
}

static prof_status share(double percent)
{
    return prof_budget_percent_le(profile, "parse", PROF_METRIC_TIME, percent);
}

static void create_profile(void)
{
    profile = profile_create();
    profile->heading.heap_interval = 1;
}

static void free_profile(void)
{
    prof_profile_free(profile);
}

/* Wilson's 99% interval for 350 of 1,000 is 31.23% to 38.97%. */
START_TEST(sampled_time_is_over_only_if_its_whole_interval_is)
{
    add_samples("main;parse", 350, PERIOD_NS);
    add_samples("main;other", 650, PERIOD_NS);
    ck_assert_prof_percent_le(profile, "parse", PROF_METRIC_TIME, 31.3);
    assert_over(share(31.2), "at most 31.2%, and is 35.0%, or 350 ms of 1.00 s (99% interval: 31.2% to 39.0%)");
    ck_assert_prof_le(profile, "parse", PROF_METRIC_TIME, 313000000);
    assert_over(prof_budget_le(profile, "parse", PROF_METRIC_TIME, 312000000), "(99% interval: 312 ms to 390 ms)");
}
END_TEST

START_TEST(a_share_at_its_limit_seldom_fails_and_one_at_twice_it_seldom_passes)
{
    uint64_t state = 1;
    int failed_at_limit = 0, passed_at_twice = 0;
    for (int run = 0; run < 400; run++) {
        uint32_t percent = run % 2 ? 40 : 20, count = 100 + sample_random(&state, 300), hits = 0;
        for (uint32_t sample = 0; sample < count; sample++)
            hits += sample_random(&state, 100) < percent;
        free_profile();
        create_profile();
        add_samples("main;parse", hits, PERIOD_NS);
        add_samples("main;other", count - hits, PERIOD_NS);
        add_exactly("main;parse", PROF_METRIC_CALLS, 1);
        prof_status verdict = share(20);
        failed_at_limit += percent == 20 && verdict != PROF_OK;
        passed_at_twice += percent == 40 && verdict == PROF_OK;
    }
    ck_assert_int_le(failed_at_limit, 4);
    ck_assert_int_le(passed_at_twice, 4);
}
END_TEST

START_TEST(too_few_samples_are_refused)
{
    add_samples("main;other", 99, PERIOD_NS);
    assert_refused(share(30), "too few samples: 99, of the 100 needed");
    add_samples("main;other", 1, PERIOD_NS);
    ck_assert_prof_percent_le(profile, "parse", PROF_METRIC_TIME, 30);
    assert_refused(share(1), "too few samples for so small a budget");
    assert_refused(share(0), "too few samples for so small a budget");
    /* Many light samples say little beside a few heavy ones. */
    add_samples("main;late", 5, 100 * PERIOD_NS);
    assert_refused(share(30), "too few samples: 7,");
}
END_TEST

START_TEST(samples_in_lockstep_neither_pass_nor_fail)
{
    add_samples("main;parse", 500, PERIOD_NS);
    add_samples("main;other", 500, PERIOD_NS);
    profile_note_on(profile, NOTE_BIAS, "It runs in step with the tick.");
    assert_refused(share(90), "in step with the tick");
    assert_refused(share(10), "charged to the wrong code");
    ck_assert_prof_le(profile, NULL, PROF_METRIC_TIME, 2000 * (uint64_t)PERIOD_NS);
}
END_TEST

START_TEST(time_of_unknown_origin_counts_against_a_budget)
{
    add_samples("main;parse", 100, PERIOD_NS);
    add_samples("main;other", 400, PERIOD_NS);
    if (_i == 0)
        sample_add(profile, UNSAMPLED_NAME, PROF_METRIC_TIME, 500 * PERIOD_NS);
    else
        add_samples(_i == 1 ? TRUNCATED_NAME ";other" : OVERFLOW_NAME, 500, PERIOD_NS);
    assert_refused(share(30), "It spent 100 ms, but 500 ms more");
    ck_assert_prof_percent_le(profile, "parse", PROF_METRIC_TIME, 60);
}
END_TEST

START_TEST(counts_of_unknown_origin_count_against_a_budget)
{
    add_exactly("main;parse", PROF_METRIC_ALLOC_COUNT, 5);
    add_exactly(TRUNCATED_NAME ";other", PROF_METRIC_ALLOC_COUNT, 2);
    assert_refused(prof_budget_le(profile, "parse", PROF_METRIC_ALLOC_COUNT, 6), "It spent 5, but 2 more");
    ck_assert_prof_le(profile, "parse", PROF_METRIC_ALLOC_COUNT, 7);
    add_exactly("main;parse", PROF_METRIC_CALLS, 5);
    add_exactly(OVERFLOW_NAME ";other", PROF_METRIC_CALLS, 50);
    ck_assert_prof_le(profile, "parse", PROF_METRIC_CALLS, 5);
    add_exactly(OVERFLOW_NAME, PROF_METRIC_CALLS, 1);
    assert_refused(prof_budget_le(profile, "parse", PROF_METRIC_CALLS, 5), "It spent 5, but 1 more");
}
END_TEST

START_TEST(lost_figures_are_refused_with_the_note_that_explains_them)
{
    profile_note_on(profile, NOTE_OTHER, "The locks collector was left out.");
    assert_refused(prof_budget_le(profile, NULL, PROF_METRIC_LOCK_COUNT, 0), "Note: The locks collector was left out.");
    profile_metric(profile, PROF_METRIC_LIVE_COUNT, false);
    assert_refused(prof_budget_le(profile, NULL, PROF_METRIC_LIVE_COUNT, 0), "raise max_memory");
    add_samples("main", 0, 0);
    profile->heading.cpu_ns = 5000000;
    assert_refused(prof_budget_le(profile, NULL, PROF_METRIC_TIME, 1000000), "how much of the session's 5.00 ms");
    profile->heading.focus = profile_string(profile, "parse");
    assert_refused(prof_budget_le(profile, NULL, PROF_METRIC_TIME, 9000000), "leave the focus out");
    profile->heading.focus = profile_string(profile, "");
    profile_metric(profile, PROF_METRIC_ALLOC_BYTES, true);
    assert_refused(prof_budget_percent_le(profile, "parse", PROF_METRIC_ALLOC_BYTES, 10), "total is 0");
}
END_TEST

START_TEST(namesakes_are_told_apart)
{
    add_exactly("main;a.c:helper:1", PROF_METRIC_CALLS, 1);
    add_exactly("main;b.c:helper:1", PROF_METRIC_CALLS, 9);
    assert_invalid(prof_budget_le(profile, "helper", PROF_METRIC_CALLS, 100), "is ambiguous");
    ck_assert_prof_le(profile, "a.c:helper", PROF_METRIC_CALLS, 1);
    add_exactly("main;net.c:send_loc_info:3", PROF_METRIC_ALLOC_COUNT, 1);
    add_exactly("main;check_msg.c:send_loc_info:3;strdup", PROF_METRIC_ALLOC_COUNT, 10);
    assert_over(prof_budget_le(profile, NULL, PROF_METRIC_ALLOC_COUNT, 0), "and is 1\n");
}
END_TEST

START_TEST(the_dearest_stacks_come_first_and_the_rest_are_summed)
{
    for (unsigned index = 1; index <= 8; index++) {
        char stack[64];
        snprintf(stack, sizeof stack, "main;srunner_run;test;x.c:f%u:%u", index, index);
        add_exactly(stack, PROF_METRIC_ALLOC_COUNT, index);
    }
    add_exactly("one;a;b;c;d;e;deep", PROF_METRIC_ALLOC_COUNT, 5);
    add_exactly("two;a;b;c;d;e;deep", PROF_METRIC_ALLOC_COUNT, 5);
    assert_over(prof_budget_le(profile, NULL, PROF_METRIC_ALLOC_COUNT, 3),
                "Over budget: alloc_count of the whole profile must be at most 3, and is 46\n"
                "          10  deep < e < d < c < b < a < ...\n"
                "           8  f8 (x.c:8) < test\n"
                "           7  f7 (x.c:7) < test\n"
                "           6  f6 (x.c:6) < test\n"
                "           5  f5 (x.c:5) < test\n"
                "          10  in 4 more stacks");
}
END_TEST

START_TEST(a_message_fits_in_checks_limit_whatever_the_names)
{
    struct buffer name = {0}, stack = {0};
    while (name.size < 6000)
        buffer_append_text(&name, "%s\u20ac");
    for (uint32_t index = 0; index < 20; index++) {
        uint32_t node = ROOT_NODE;
        for (uint32_t depth = 0; depth < 20; depth++) {
            uint32_t function =
                profile_function(profile, (struct function){name.data, name.data, index * 20 + depth, 0});
            node = profile_node(profile, node,
                                profile_frame(profile, (struct frame){.function = function, .line = UINT32_MAX}));
        }
        profile_add(profile, node, 0, profile_metric(profile, PROF_METRIC_ALLOC_COUNT, true), INT64_MAX / 20);
        buffer_printf(&stack, "%u%s", index, name.data);
        profile_note_on(profile, NOTE_OTHER, stack.data);
    }
    assert_over(prof_budget_le(profile, name.data, PROF_METRIC_ALLOC_COUNT, INT64_MAX / 2), "in 15 more stacks");
    ck_assert_uint_le(strlen(prof_last_error()), 3500);
    ck_assert_msg(!strstr(prof_last_error(), "\xe2.") && !strstr(prof_last_error(), "\x82."), "a character was cut");
    assert_invalid(prof_budget_le(profile, stack.data, PROF_METRIC_ALLOC_COUNT, 0), "No function named");
    ck_assert_uint_le(strlen(prof_last_error()), 3500);
    buffer_free(&name);
    buffer_free(&stack);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("verdicts");
    TCase *tests = add_case(suite, "verdicts");
    tcase_add_checked_fixture(tests, create_profile, free_profile);
    tcase_add_test(tests, sampled_time_is_over_only_if_its_whole_interval_is);
    tcase_add_test(tests, a_share_at_its_limit_seldom_fails_and_one_at_twice_it_seldom_passes);
    tcase_add_test(tests, too_few_samples_are_refused);
    tcase_add_test(tests, samples_in_lockstep_neither_pass_nor_fail);
    tcase_add_loop_test(tests, time_of_unknown_origin_counts_against_a_budget, 0, 3);
    tcase_add_test(tests, counts_of_unknown_origin_count_against_a_budget);
    tcase_add_test(tests, lost_figures_are_refused_with_the_note_that_explains_them);
    tcase_add_test(tests, namesakes_are_told_apart);
    tcase_add_test(tests, the_dearest_stacks_come_first_and_the_rest_are_summed);
    tcase_add_test(tests, a_message_fits_in_checks_limit_whatever_the_names);
    return suite;
}
