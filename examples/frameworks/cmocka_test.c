#include <prof_test.h>
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#include "words.h"

#define assert_budget(...)                          \
    do {                                            \
        if (prof_budget_le(__VA_ARGS__) != PROF_OK) \
            fail_msg("%s", prof_last_error());      \
    } while (0)

static struct words list;
static prof_profile *profile;

static int set_up(void **state __attribute__((unused)))
{
    list = words_split("apple cherry grape lemon mango olive peach plum");
    return 0;
}

static int tear_down(void **state __attribute__((unused)))
{
    words_free(&list);
    prof_profile_free(profile);
    return 0;
}

static void finding_is_cheap(void **state __attribute__((unused)))
{
    {
        PROFILE_SCOPE(NULL, .result = &profile, .collect = PROF_COLLECT_INSTRUCTIONS);
        assert_non_null(words_find(&list, "plum"));
    }
    assert_budget(profile, "words_find", PROF_METRIC_INSTRUCTIONS, 1000);
}

static void finding_allocates_nothing(void **state __attribute__((unused)))
{
    {
        PROFILE_SCOPE(NULL, .result = &profile, .collect = PROF_COLLECT_HEAP, .heap_interval = 1);
        assert_non_null(words_find(&list, "plum"));
    }
    assert_budget(profile, NULL, PROF_METRIC_ALLOC_COUNT, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(finding_is_cheap, set_up, tear_down),
        cmocka_unit_test_setup_teardown(finding_allocates_nothing, set_up, tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
