/* A user's suite, which budget_builds.py builds as C and as C++, in several ways. It prints each test's verdict. */
#include <check.h>
#include <prof_test.h>
#include <stdlib.h>

static void *volatile block;
static prof_profile *profile;

static inline __attribute__((always_inline)) void inlined(void)
{
    block = NULL;
}

__attribute__((noinline)) static void called(void)
{
    inlined();
}

__attribute__((noinline, used)) static void uncalled(void)
{
    block = malloc(1);
}

PROF_NO_TRACE __attribute__((noinline)) static void exempt(void)
{
    inlined();
}

PROF_NO_TRACE static inline __attribute__((always_inline)) void exempt_and_inlined(void)
{
    block = NULL;
    inlined();
}

START_TEST(exempt_inlined_calls)
{
    PROFILE_CALL(NULL, exempt_and_inlined(), .result = &profile, .mode = PROF_MODE_COUNT);
    ck_assert_prof_le(profile, "exempt_and_inlined", PROF_METRIC_CALLS, 0);
}
END_TEST

START_TEST(exempt_calls)
{
    PROFILE_CALL(NULL, exempt(), .result = &profile, .mode = PROF_MODE_COUNT);
    ck_assert_prof_le(profile, "exempt", PROF_METRIC_CALLS, 0);
}
END_TEST

START_TEST(calls)
{
    PROFILE_CALL(NULL, called(), .result = &profile, .mode = PROF_MODE_COUNT);
    ck_assert_prof_le(profile, "called", PROF_METRIC_CALLS, 1);
    ck_assert_prof_le(profile, "uncalled", PROF_METRIC_CALLS, 0);
    ck_assert_prof_percent_le(profile, "uncalled", PROF_METRIC_CALLS, 0.5);
}
END_TEST

START_TEST(inlined_calls)
{
    PROFILE_CALL(NULL, called(), .result = &profile, .mode = PROF_MODE_COUNT);
    ck_assert_prof_le(profile, "inlined", PROF_METRIC_CALLS, 0);
}
END_TEST

START_TEST(heap)
{
    PROFILE_CALL(NULL, called(), .result = &profile, .collect = PROF_COLLECT_HEAP, .heap_interval = 1);
    if (profile)
        ck_assert_prof_no_allocs(profile);
    else
        ck_assert_prof_no_leaks(profile);
}
END_TEST

int main(void)
{
    Suite *suite = suite_create("user");
    TCase *tests = tcase_create("budgets"), *more = tcase_create("more");
    tcase_set_timeout(tests, 60);
    tcase_set_timeout(more, 60);
    tcase_add_test(tests, calls);
    tcase_add_test(tests, inlined_calls);
    tcase_add_test(tests, exempt_calls);
    tcase_add_test(tests, exempt_inlined_calls);
    tcase_add_test(more, heap);
    PROFILE_TCASE(tests);
    PROFILE_TCASE(more, .format = "folded", .dir = "profiles");
    suite_add_tcase(suite, tests);
    suite_add_tcase(suite, more);
    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_VERBOSE);
    srunner_free(runner);
    return 0;
}
