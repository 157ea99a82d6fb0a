/* Text into values, and the struct that holds them. */
#include <string.h>

#include "base/array.h"
#include "options/options.h"
#include "options/value.h"
#include "tests/options/cases.h"

static const struct {
    const char *key, *text;
    uint64_t number;
} accepted[] = {
    {"interval", "30s", 30000000000},
    {"interval", " 1H 30Min ", 5400000000000},
    {"interval", ".5 seconds", 500000000},
    {"interval", "None", 0},
    {"min_duration", "10.1ms", 10100000},
    {"Min-Duration", "0.000000001s", 1},
    {"min_duration", "250\u00b5s", 250000},
    {"max_memory", "64MiB", 64 << 20},
    {"max_memory", "64 mib", 64 << 20},
    {"max_memory", "1.5G", 3 << 29},
    {"max_memory", "64MB", 64000000},
    {"heap_interval", "1", 1},
    {"hz", "997", 997},
    {"hz", "2.5kHz", 2500},
    {"hz", "ADAPTIVE", (uint32_t)PROF_HZ_ADAPTIVE},
    {"keep", "007", 7},
    {"enable", "Yes", PROF_ON},
    {"enable", "ON", PROF_ON},
    {"enable", "1", PROF_ON},
    {"enable", "0", PROF_OFF},
    {"latency", "false", PROF_OFF},
    {"mode", "count", PROF_MODE_COUNT},
    {"CLOCK", "Wall", PROF_CLOCK_WALL},
    {"engine", "ITIMER", PROF_ENGINE_ITIMER},
    {"threads", "current", PROF_THREADS_CURRENT},
    {"upload", "datadog", UPLOAD_DATADOG},
    {"metric", "live-bytes", PROF_METRIC_LIVE_BYTES},
    {"metric", "lock_count", PROF_METRIC_LOCK_COUNT},
    {"collect", "locks, Heap", PROF_COLLECT_HEAP | PROF_COLLECT_LOCKS},
};

START_TEST(values_are_read_exactly)
{
    const struct option_row *option;
    struct option_value value;
    ck_assert_int_eq(option_find(accepted[_i].key, &option), PROF_OK);
    ck_assert_msg(value_parse(option, accepted[_i].text, &value) == PROF_OK, "%s", prof_last_error());
    ck_assert_uint_eq(value.number, accepted[_i].number);
}
END_TEST

static const struct {
    const char *key, *text, *advice;
} refused[] = {
    {"hz", "0", "adaptive, or a whole number, from 1 to 100000"},
    {"hz", "-1", "\"-1\""},
    {"hz", "1e99", "\"1e99\""},
    {"hz", "1.000", "whole number"},
    {"hz", "1,000", "whole number"},
    {"hz", "0x10", "whole number"},
    {"hz", "18446744073709551617", "to 100000"},
    {"hz", "adaptve", "Did you mean \"adaptive\"?"},
    {"hz", "", "hz"},
    {"min_duration", "10", "with its unit"},
    {"min_duration", "10,5ms", "10.5ms"},
    {"min_duration", "0s", "none"},
    {"min_duration", "1m30", "with its unit"},
    {"min_duration", "99999999999999999999999d1s", "365d"},
    {"max_memory", "64", "from 4KiB"},
    {"max_memory", "1MiB1KiB", "64MiB"},
    {"heap_interval", "0", "from 1 "},
    {"clock", "sundial", "one of cpu, wall"},
    {"clock", "wal", "Did you mean \"wall\"?"},
    {"collect", "time,heep", "\"heep\". Did you mean \"heap\"? It takes any of time, heap, locks"},
    {"collect", "time,", "any of"},
    {"metric", "alloc_byte", "Did you mean \"alloc_bytes\"?"},
    {"latency", "maybe", "true, false, yes, no"},
    {"format", "text,calgrind", "callgrind"},
    {"output", "", "empty"},
    {"fromat", "text", "Did you mean \"format\"? The options are output, dir"},
    {"enable", "true", "only for app-wide profiles"},
    {NULL, "x", "NULL"},
    {"hz", NULL, "NULL"},
};

START_TEST(mistakes_are_refused_with_advice_and_change_nothing)
{
    prof_options options = PROF_OPTIONS(.hz = 5), before = options;
    ck_assert_int_eq(options_set(&options, refused[_i].key, refused[_i].text), PROF_ERR_INVALID);
    ck_assert_contains(prof_last_error(), refused[_i].advice);
    ck_assert_mem_eq(&options, &before, sizeof options);
}
END_TEST

START_TEST(each_key_sets_its_own_field)
{
    const char *output = "a.prof", *dir = "out", *format = "html", *focus = "parse";
    const char *pairs[][2] = {
        {"output", output},     {"dir", dir},         {"format", format},      {"focus", focus},
        {"heap_interval", "2"}, {"max_memory", "8K"}, {"min_duration", "3ns"}, {"mode", "trace"},
        {"clock", "wall"},      {"engine", "timer"},  {"threads", "all"},      {"metric", "calls"},
        {"collect", "heap"},    {"hz", "adaptive"},   {"latency", "on"},       {"probe", focus},
    };
    prof_options options = PROF_OPTIONS();
    for (size_t index = 0; index < ARRAY_LENGTH(pairs); index++)
        ck_assert_int_eq(prof_options_set(&options, pairs[index][0], pairs[index][1]), PROF_OK);
    prof_options expected =
        PROF_OPTIONS(.output = output, .dir = dir, .format = format, .focus = focus, .heap_interval = 2,
                     .max_memory = 8192, .min_duration = 3, .mode = PROF_MODE_TRACE, .clock = PROF_CLOCK_WALL,
                     .engine = PROF_ENGINE_TIMER, .threads = PROF_THREADS_ALL, .metric = PROF_METRIC_CALLS,
                     .collect = PROF_COLLECT_HEAP, .hz = PROF_HZ_ADAPTIVE, .latency = PROF_ON, .probe = focus);
    ck_assert_mem_eq(&options, &expected, sizeof options);
}
END_TEST

START_TEST(an_older_struct_is_not_touched_past_its_size)
{
    prof_options older = PROF_OPTIONS(.output = "a", .hz = 5), read;
    older.size = offsetof(prof_options, mode);
    ck_assert_int_eq(options_read(&older, &read), PROF_OK);
    ck_assert_str_eq(read.output, "a");
    ck_assert_int_eq(read.hz, 0);
    ck_assert_int_eq(options_set(&older, "mode", "trace"), PROF_ERR_INVALID);
    ck_assert_int_eq(options_set(&older, "min_duration", "1s"), PROF_OK);
}
END_TEST

START_TEST(a_newer_struct_works_unless_it_sets_what_is_unknown)
{
    struct {
        prof_options known;
        uint64_t added;
    } newer = {{.size = sizeof newer, .hz = 5}, 0};
    prof_options read;
    ck_assert_int_eq(options_read(&newer.known, &read), PROF_OK);
    ck_assert_int_eq(read.hz, 5);
    newer.added = 1 << 20;
    ck_assert_int_eq(options_read(&newer.known, &read), PROF_ERR_INVALID);
    ck_assert_contains(prof_last_error(), "newer release");
}
END_TEST

START_TEST(a_struct_without_a_size_is_refused)
{
    prof_options bare = {.output = "a"}, read;
    ck_assert_int_eq(options_read(&bare, &read), PROF_ERR_INVALID);
    ck_assert_contains(prof_last_error(), "PROF_OPTIONS");
    ck_assert_int_eq(options_set(&bare, "hz", "5"), PROF_ERR_INVALID);
}
END_TEST

static const struct {
    prof_options options;
    const char *advice;
} bad_fields[] = {
    {{.mode = 5}, ".mode can't be 5"},   {{.clock = (prof_clock)-1}, ".clock can't be -1"},
    {{.hz = -2}, ".hz can't be -2"},     {{.hz = 100001}, "to 100000"},
    {{.collect = 0x101}, "any of time"}, {{.metric = 99}, "lock_count"},
    {{.latency = 3}, ".latency"},        {{.max_memory = 64}, "4KiB"},
    {{.format = ""}, "empty"},
};

START_TEST(bad_fields_are_refused)
{
    struct settings settings = {0};
    ck_assert_int_eq(settings_add_code(&settings, &bad_fields[_i].options), PROF_ERR_INVALID);
    ck_assert_contains(prof_last_error(), bad_fields[_i].advice);
    settings_free(&settings);
}
END_TEST

void add_value_tests(Suite *suite)
{
    TCase *tests = add_case(suite, "values");
    tcase_add_loop_test(tests, values_are_read_exactly, 0, ARRAY_LENGTH(accepted));
    tcase_add_loop_test(tests, mistakes_are_refused_with_advice_and_change_nothing, 0, ARRAY_LENGTH(refused));
    tcase_add_test(tests, each_key_sets_its_own_field);
    tcase_add_test(tests, an_older_struct_is_not_touched_past_its_size);
    tcase_add_test(tests, a_newer_struct_works_unless_it_sets_what_is_unknown);
    tcase_add_test(tests, a_struct_without_a_size_is_refused);
    tcase_add_loop_test(tests, bad_fields_are_refused, 0, ARRAY_LENGTH(bad_fields));
}
