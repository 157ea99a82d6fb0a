#include <prof_test.h>
#include <unity.h>

#include "words.h"

#define TEST_ASSERT_BUDGET(...) TEST_ASSERT_MESSAGE(prof_budget_le(__VA_ARGS__) == PROF_OK, prof_last_error())

static struct words list;
static prof_profile *profile;

void setUp(void)
{
    list = words_split("apple cherry grape lemon mango olive peach plum");
}

void tearDown(void)
{
    words_free(&list);
    prof_profile_free(profile);
}

static void finding_is_cheap(void)
{
    {
        PROFILE_SCOPE(NULL, .result = &profile, .collect = PROF_COLLECT_INSTRUCTIONS);
        TEST_ASSERT_NOT_NULL(words_find(&list, "plum"));
    }
    TEST_ASSERT_BUDGET(profile, "words_find", PROF_METRIC_INSTRUCTIONS, 1000);
}

static void finding_allocates_nothing(void)
{
    {
        PROFILE_SCOPE(NULL, .result = &profile, .collect = PROF_COLLECT_HEAP, .heap_interval = 1);
        TEST_ASSERT_NOT_NULL(words_find(&list, "plum"));
    }
    TEST_ASSERT_BUDGET(profile, NULL, PROF_METRIC_ALLOC_COUNT, 0);
}

int main(void)
{
    UNITY_BEGIN();
    RUN_TEST(finding_is_cheap);
    RUN_TEST(finding_allocates_nothing);
    return UNITY_END();
}
