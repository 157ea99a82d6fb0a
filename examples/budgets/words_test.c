/*
 * A Check suite with budgets, to copy. It needs no special build.
 *
 *     cc -O2 -g words_test.c words.c $(pkg-config --cflags --libs prof check) -o words_test
 */
#include <check.h>
#include <prof_test.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "words.h"

enum {
    WORD_COUNT = 1000,
    WORD_BYTES = 6
};

static char text[WORD_COUNT * WORD_BYTES + 1];
static struct words words;
static prof_profile *profile;

static void set_up(void)
{
    for (size_t index = 0; index < WORD_COUNT; index++)
        snprintf(text + index * WORD_BYTES, WORD_BYTES + 1, "w%04zu ", index * 7919 % WORD_COUNT);
    words = words_split(text);
}

static void tear_down(void)
{
    words_free(&words);
    prof_profile_free(profile);
}

START_TEST(sorting_is_not_quadratic)
{
    {
        PROFILE_SCOPE(NULL, .result = &profile, .probe = "words.c:compare");
        words_sort(&words);
    }
    ck_assert_prof_le(profile, "words.c:compare", PROF_METRIC_CALLS, 20000);
}
END_TEST

START_TEST(finding_allocates_nothing)
{
    words_sort(&words);
    {
        PROFILE_SCOPE(NULL, .result = &profile, .collect = PROF_COLLECT_HEAP, .heap_interval = 1);
        ck_assert_str_eq(words_find(&words, "w0042"), "w0042");
        ck_assert_ptr_null(words_find(&words, "none"));
    }
    ck_assert_prof_no_allocs(profile);
}
END_TEST

START_TEST(splitting_takes_two_blocks_and_leaks_none)
{
    {
        PROFILE_SCOPE(NULL, .result = &profile, .collect = PROF_COLLECT_HEAP, .heap_interval = 1);
        struct words more = words_split(text);
        words_free(&more);
    }
    ck_assert_prof_le(profile, "words_split", PROF_METRIC_ALLOC_COUNT, 2);
    ck_assert_prof_no_leaks(profile);
}
END_TEST

/* Long enough for 100 samples, even where they come only at the kernel's tick. */
START_TEST(splitting_is_a_small_part_of_the_work)
{
    {
        PROFILE_SCOPE(NULL, .result = &profile, .mode = PROF_MODE_SAMPLE);
        for (clock_t end = clock() + CLOCKS_PER_SEC * 3 / 2; clock() < end;) {
            struct words more = words_split(text);
            words_sort(&more);
            words_free(&more);
        }
    }
    ck_assert_prof_percent_le(profile, "words_split", PROF_METRIC_TIME, 30);
}
END_TEST

int main(void)
{
    TCase *tests = tcase_create("budgets");
    tcase_set_timeout(tests, 60);
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_test(tests, sorting_is_not_quadratic);
    tcase_add_test(tests, finding_allocates_nothing);
    tcase_add_test(tests, splitting_takes_two_blocks_and_leaks_none);
    tcase_add_test(tests, splitting_is_a_small_part_of_the_work);
    /* A test that takes over a second leaves profiles/<its name>.html, even if it fails or times out. */
    PROFILE_TCASE(tests, .dir = "profiles", .format = "html", .min_duration = 1000000000);

    Suite *suite = suite_create("words");
    suite_add_tcase(suite, tests);
    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_ENV);
    int failed = srunner_ntests_failed(runner);
    srunner_free(runner);
    return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
