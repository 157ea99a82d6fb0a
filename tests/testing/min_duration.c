/* A session that is shorter than min_duration leaves no file. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "prof_test.h"
#include "tests/support/support.h"
#include "tests/testing/subjects/subjects.h"

#define LIMIT_US 400000
#define OPTIONS .min_duration = LIMIT_US * UINT64_C(1000), .collect = PROF_COLLECT_HEAP, .heap_interval = 1

START_TEST(a_brief_session_writes_nothing_but_still_has_a_result)
{
    prof_profile *profile;
    prof_status status;
    PROFILE_CALL("scope.prof", allocate(3, 8), OPTIONS, .result = &profile, .status = &status);
    ck_assert(status == PROF_OK && !file_exists("scope.prof"));
    ck_assert_int_eq(prof_budget_le(profile, NULL, PROF_METRIC_ALLOC_COUNT, 2), PROF_ERR_OVER_BUDGET);
    prof_profile_free(profile);

    ck_assert_int_eq(prof_start(&PROF_OPTIONS(.output = "run.prof", OPTIONS)), PROF_OK);
    ck_assert(prof_flush() == PROF_OK && prof_stop() == PROF_OK && !file_exists("run.prof"));
}
END_TEST

START_TEST(only_the_slow_passes_of_a_scope_are_kept)
{
    const char *output = _i ? "pass-%n.folded" : "pass-1.folded";
    for (int pass = 1; pass <= 15; pass++) {
        PROFILE_SCOPE(output, OPTIONS, .metric = PROF_METRIC_ALLOC_COUNT);
        allocate(pass, 8);
        if (pass == 12)
            usleep(LIMIT_US);
    }
    char *text = read_file("pass-1.folded");
    ck_assert_str_eq(strrchr(text, ' '), " 12\n");
    ck_assert(!file_exists("pass-2.folded"));
    free(text);
}
END_TEST

START_TEST(the_environment_sets_it_and_a_pause_does_not_count)
{
    setenv("PROF_MIN_DURATION", "400ms", 1);
    PROFILE_CALL("paused.prof", (prof_pause(), usleep(LIMIT_US), prof_resume()));
    ck_assert(!file_exists("paused.prof"));
    PROFILE_SCOPE("slow.prof");
    usleep(LIMIT_US);
    ck_assert(prof_flush() == PROF_OK && file_exists("slow.prof"));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("min_duration");
    TCase *tests = add_case(suite, "min_duration");
    tcase_add_test(tests, a_brief_session_writes_nothing_but_still_has_a_result);
    tcase_add_loop_test(tests, only_the_slow_passes_of_a_scope_are_kept, 0, 2);
    tcase_add_test(tests, the_environment_sets_it_and_a_pause_does_not_count);
    return suite;
}
