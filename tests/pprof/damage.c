/* Files that are damaged, from the future, or built to exhaust the reader. */
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "formats/format.h"
#include "formats/pprof/gzip.h"
#include "formats/pprof/read_limits.h"
#include "formats/pprof/schema.h"
#include "formats/pprof/wire.h"
#include "tests/model/sample.h"
#include "tests/pprof/helpers.h"

static struct buffer packed(struct buffer bare)
{
    struct buffer bytes = {0};
    ck_assert_int_eq(gzip_pack(bare.data, bare.size, &bytes), PROF_OK);
    buffer_free(&bare);
    return bytes;
}

static struct buffer with_comment(const char *comment)
{
    struct buffer message = begin_message();
    put_string(&message, comment);
    wire_put_number(&message, PROFILE_COMMENT, FIRST_FREE_STRING);
    return message;
}

static const struct {
    const char *comment, *message;
} bad_records[] = {
    {"#libprof format\tversion=2", "format version 2, and libprof " PROF_VERSION " reads up to version 1"},
    {"#libprof format\tversion=two", "bad version"},
    {"#libprof heading\tpid=-1", "byte 50: the heading record has a bad pid"},
    {"#libprof heading\tpid=4294967296", "bad pid"},
    {"#libprof durations\tkey=a\tbuckets=5:1,4:1", "bad list of buckets"},
    {"#libprof durations\tkey=a\tbuckets=5", "bad list of buckets"},
};

START_TEST(bad_records_are_refused)
{
    struct buffer message = with_comment(bad_records[_i].comment);
    assert_refused(&message, bad_records[_i].message);
}
END_TEST

START_TEST(the_version_is_checked_before_other_records)
{
    struct buffer message = with_comment("#libprof heading\tpid=spelt in a new way");
    put_string(&message, "#libprof format\tversion=7");
    wire_put_number(&message, PROFILE_COMMENT, FIRST_FREE_STRING + 1);
    assert_refused(&message, "newer libprof");
}
END_TEST

START_TEST(additions_of_later_releases_are_ignored)
{
    struct buffer message = with_comment("#libprof heading\tcolour=blue\tmode=dream\tpid=5\tflag");
    put_string(&message, "#libprof weather\tsky=clear");
    wire_put_number(&message, PROFILE_COMMENT, FIRST_FREE_STRING + 1);
    wire_put_bytes(&message, 99, "new", 3);
    prof_profile *profile = read_bytes(&message);
    assert_dump_contains(profile, "pid 5\nmode 0\n");
    ck_assert_uint_eq(profile->note_count, 0);
    prof_profile_free(profile);
    buffer_free(&message);
}
END_TEST

START_TEST(broken_references_are_refused)
{
    struct buffer message = begin_message();
    put_sample(&message, (uint64_t[]){1, 9}, 2, 1);
    assert_refused(&message, "there is no location 9");

    message = begin_message();
    put_location(&message, 1, 1);
    assert_refused(&message, "location id 1 is used twice");

    message = begin_message();
    wire_put_number(&message, PROFILE_COMMENT, 77);
    assert_refused(&message, "there is no string 77");

    message = begin_message();
    put_sample(&message, (uint64_t[]){1}, 1, 0);
    message = packed(message);
    assert_refused(&message, "of the unpacked data: a sample has 0 values for 1 sample types");

    message = begin_message();
    put_sample(&message, (uint64_t[]){1}, 1, (uint64_t)-5);
    assert_refused(&message, "negative value");
}
END_TEST

START_TEST(every_cut_of_a_gzip_file_is_refused)
{
    struct buffer whole = stored_bytes("go-cpu.pb.gz");
    for (size_t size = 2; size < whole.size; size++) {
        struct buffer part = {0};
        buffer_append(&part, whole.data, size);
        assert_refused(&part, "cut short");
    }
    whole.data[whole.size - 6] ^= 1;
    assert_refused(&whole, "gzip data is damaged");
}
END_TEST

START_TEST(changed_bytes_give_a_profile_or_a_message)
{
    struct buffer stored = stored_bytes(_i ? "gperftools.raw" : "libprof-1.pb.gz"), bare = {0};
    if (_i)
        buffer_append(&bare, stored.data, stored.size);
    else
        ck_assert_int_eq(gzip_unpack((const uint8_t *)stored.data, stored.size, SIZE_MAX, &bare), PROF_OK);
    uint64_t random = 1;
    unsigned refused = 0;
    for (unsigned round = 0; round < 1000; round++) {
        size_t size = round % 4 ? bare.size : 1 + sample_random(&random, (uint32_t)bare.size);
        char *copy = memcpy(malloc(size), bare.data, size);
        copy[sample_random(&random, (uint32_t)size)] = (char)sample_random(&random, 256);
        prof_profile *profile;
        if (pprof_read(copy, size, "input", &profile) != PROF_OK) {
            ck_assert_contains(prof_last_error(), "input: ");
            refused++;
        }
        prof_profile_free(profile);
        free(copy);
    }
    ck_assert_uint_gt(refused, 100);
    buffer_free(&stored);
    buffer_free(&bare);
}
END_TEST

START_TEST(gzip_of_something_else_is_refused)
{
    struct buffer text = {0};
    buffer_append(&text, "main\0work", 9);
    text = packed(text);
    assert_refused(&text, "neither pprof");
}
END_TEST

START_TEST(unpacking_stops_at_the_limit)
{
    struct buffer zeros = {0}, bomb = {0}, out = {0};
    for (size_t i = 0; i < 1 << 17; i++)
        buffer_append(&zeros, &(uint64_t){0}, 8);
    zeros = packed(zeros);
    for (size_t i = 0; i < 100; i++)
        buffer_append(&bomb, zeros.data, zeros.size);
    ck_assert_int_eq(gzip_unpack((const uint8_t *)bomb.data, bomb.size, 4 << 20, &out), PROF_ERR_INVALID);
    ck_assert_contains(prof_last_error(), "more than the limit of 4 MiB");
    ck_assert_uint_lt(out.size, 5 << 20);
    buffer_free(&out);

    ck_assert_int_eq(gzip_unpack((const uint8_t *)zeros.data, zeros.size, 1000, &out), PROF_ERR_INVALID);
    ck_assert_uint_eq(out.size, 0);
    buffer_free(&out);
    buffer_free(&zeros);
    buffer_free(&bomb);
}
END_TEST

START_TEST(a_stack_past_the_depth_limit_is_refused)
{
    struct buffer message = begin_message();
    put_location(&message, 2, MAX_READ_DEPTH);
    put_sample(&message, (uint64_t[]){2, 1}, 2, 1);
    assert_refused(&message, "deeper than the limit");
}
END_TEST

START_TEST(a_small_file_of_an_enormous_tree_is_refused)
{
    struct buffer message = begin_message();
    put_location(&message, 2, 60000);
    for (uint64_t root = 3; root < 1000; root++) {
        put_location(&message, root, 1);
        put_sample(&message, (uint64_t[]){2, root}, 2, 1);
    }
    message = packed(message);
    assert_refused(&message, "its stacks expand to more than");
}
END_TEST

START_TEST(a_long_string_used_without_end_is_refused)
{
    struct buffer comment = {0};
    buffer_printf(&comment, "#%*s", 1 << 20, "");
    struct buffer message = with_comment(comment.data);
    for (size_t i = 0; i < 100000; i++)
        wire_put_number(&message, PROFILE_COMMENT, FIRST_FREE_STRING);
    message = packed(message);
    assert_refused(&message, "its names expand past the limit");
    buffer_free(&comment);
}
END_TEST

START_TEST(too_many_sample_types_are_refused)
{
    struct buffer message = begin_message();
    for (size_t i = 0; i < MAX_METRICS; i++)
        wire_put_numbers(&message, PROFILE_SAMPLE_TYPE, (uint64_t[]){0, 1, 2}, VALUE_TYPE_FIELDS);
    assert_refused(&message, "more sample types than the limit of 32");
}
END_TEST

void add_damage_tests(Suite *suite)
{
    TCase *tests = add_case(suite, "damage");
    tcase_add_loop_test(tests, bad_records_are_refused, 0, ARRAY_LENGTH(bad_records));
    tcase_add_test(tests, the_version_is_checked_before_other_records);
    tcase_add_test(tests, additions_of_later_releases_are_ignored);
    tcase_add_test(tests, broken_references_are_refused);
    tcase_add_test(tests, every_cut_of_a_gzip_file_is_refused);
    tcase_add_loop_test(tests, changed_bytes_give_a_profile_or_a_message, 0, 2);
    tcase_add_test(tests, gzip_of_something_else_is_refused);
    tcase_add_test(tests, unpacking_stops_at_the_limit);
    tcase_add_test(tests, a_stack_past_the_depth_limit_is_refused);
    tcase_add_test(tests, a_small_file_of_an_enormous_tree_is_refused);
    tcase_add_test(tests, a_long_string_used_without_end_is_refused);
    tcase_add_test(tests, too_many_sample_types_are_refused);
}
