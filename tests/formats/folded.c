#include "formats/folded.h"

#include <string.h>

#include "base/array.h"
#include "formats/readers/readers.h"
#include "formats/readers/text_file.h"
#include "model/metric.h"
#include "model/nodes.h"
#include "tests/formats/suite.h"

/* Frees the profile. */
static struct buffer fold(prof_profile *profile)
{
    struct buffer text = {0};
    ck_assert_int_eq(folded_write(profile, &text), PROF_OK);
    prof_profile_free(profile);
    return text;
}

START_TEST(a_deep_stack_keeps_its_innermost_frames)
{
    struct buffer text = fold(recursive_profile(3000, 1000)), cut = {0};
    buffer_append_text(&cut, "\n" TRUNCATED_NAME);
    for (size_t i = 0; i < MAX_STACK_FRAMES; i++)
        buffer_append_text(&cut, ";walk");
    buffer_printf(&cut, " %d\n", 3000 - (MAX_STACK_FRAMES - 1));
    ck_assert(strcmp(text.data + text.size - cut.size, cut.data) == 0);

    prof_profile *again;
    ck_assert_int_eq(folded_read(text.data, text.size, "deep", &again), PROF_OK);
    ck_assert_uint_eq(profile_sum(again, 0), 3000);
    ck_assert_uint_eq(again->sample_count - 1, MAX_STACK_FRAMES);
    prof_profile_free(again);
    buffer_free(&text);
    buffer_free(&cut);
}
END_TEST

START_TEST(stacks_under_a_microsecond_keep_their_sum)
{
    struct buffer text = fold(recursive_profile(6, 400));
    ck_assert_str_eq(text.data, "main;walk;walk 1\nmain;walk;walk;walk;walk 1\n");
    buffer_free(&text);
}
END_TEST

/* The input, and what is written from it. */
static const char *const accepted[][2] = {
    {"a 0\n", ""},
    {"a;b 1\ra;c 2\r", "a;c 2\na;b 1\n"},
    {"a 20.\nb 1e+06\nc 3.000\n", "b 1000000\na 20\nc 3\n"},
    {"a 9223372036854775807\n", "a 9223372036854775807\n"},
    {"a 10000000000.4\nb 0.4\nc 0.4\n", "a 10000000000\nb 1\n"},
    {"a;b 1\na;b 2", "a;b 3\n"},
    {"\xef\xbb\xbf# comment\r\n\r\n  a b;c\t 2.5 \r\n", "a b;c 2.5\n"},
    {"\xef\xbb\xbfmain 1\n\xef\xbb\xbfmain 2\n", "main 3\n"},
    {"a;;b 1\n 4\n", "[unknown] 4\na;[unknown];b 1\n"},
    {"a 1\na;pass 2 7\n", "a 1\na;pass_2 7\n"},
};

START_TEST(loose_input_is_read)
{
    prof_profile *profile;
    ck_assert_int_eq(folded_read(accepted[_i][0], strlen(accepted[_i][0]), "in", &profile), PROF_OK);
    struct buffer text = fold(profile);
    ck_assert_str_eq(buffer_text(&text), accepted[_i][1]);
    buffer_free(&text);
}
END_TEST

static const char *const refused[][2] = {
    {"a 1\nb\n", "in:2: expected a folded stack"},
    {"a -1\n", "in:1: expected"},
    {"a 1e\n", "in:1: expected"},
    {"a .\n", "in:1: expected"},
    {"# only this\n\n", "in: it holds no stacks"},
    {"\na;b 40 10\na;c 5.5 0\n", "in:2: the lines have two counts"},
    {"a 1e-9\n", "only nine decimals"},
    {"a 9e18\nb 9e18\n", "the sum of the counts is too large"},
    {"a 1,5\n", "in:1: expected"},
    {"\n\na 9223372036854775808\n", "in:3: the number is too large"},
};

START_TEST(bad_input_is_refused_with_its_line)
{
    prof_profile *profile;
    ck_assert_int_eq(folded_read(refused[_i][0], strlen(refused[_i][0]), "in", &profile), PROF_ERR_INVALID);
    ck_assert_ptr_null(profile);
    ck_assert_contains(prof_last_error(), refused[_i][1]);
}
END_TEST

START_TEST(input_past_a_limit_is_refused)
{
    struct buffer text = {0};
    for (size_t i = 0; i <= (_i ? READ_MAX_DEPTH : READ_MAX_NAME_BYTES); i++)
        buffer_append_text(&text, _i ? "a;" : "a");
    buffer_append_text(&text, " 1\n");
    prof_profile *profile;
    ck_assert_int_eq(folded_read(text.data, text.size, "in", &profile), PROF_ERR_INVALID);
    ck_assert_contains(prof_last_error(), _i ? "deeper than the limit" : "longer than the limit");
    buffer_free(&text);
}
END_TEST

void add_folded_tests(Suite *suite)
{
    TCase *tests = add_case(suite, "folded");
    tcase_add_test(tests, a_deep_stack_keeps_its_innermost_frames);
    tcase_add_test(tests, stacks_under_a_microsecond_keep_their_sum);
    tcase_add_loop_test(tests, loose_input_is_read, 0, ARRAY_LENGTH(accepted));
    tcase_add_loop_test(tests, bad_input_is_refused_with_its_line, 0, ARRAY_LENGTH(refused));
    tcase_add_loop_test(tests, input_past_a_limit_is_refused, 0, 2);
}
