#include <gtest/gtest.h>
#include <prof_test.h>

extern "C" {
#include "words.h"
}

#define EXPECT_BUDGET(...) EXPECT_EQ(prof_budget_le(__VA_ARGS__), PROF_OK) << prof_last_error()

class Words : public testing::Test
{
  protected:
    words list = words_split("apple cherry grape lemon mango olive peach plum");
    prof_profile *profile = nullptr;

    ~Words() override
    {
        words_free(&list);
        prof_profile_free(profile);
    }
};

TEST_F(Words, FindingIsCheap)
{
    EXPECT_TRUE(
        PROFILE_CALL(nullptr, words_find(&list, "plum"), .result = &profile, .collect = PROF_COLLECT_INSTRUCTIONS));
    EXPECT_BUDGET(profile, "words_find", PROF_METRIC_INSTRUCTIONS, 1000);
}

TEST_F(Words, FindingAllocatesNothing)
{
    PROFILE_CALL(nullptr, words_find(&list, "plum"), .result = &profile, .collect = PROF_COLLECT_HEAP,
                 .heap_interval = 1);
    EXPECT_BUDGET(profile, nullptr, PROF_METRIC_ALLOC_COUNT, 0);
}
