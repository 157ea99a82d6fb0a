/* What we write, read back. */
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "formats/pprof/gzip.h"
#include "model/metric.h"
#include "model/nodes.h"
#include "tests/model/sample.h"
#include "tests/pprof/helpers.h"

/* Frees the profile. */
static void assert_survives(prof_profile *profile)
{
    prof_profile *copy = write_and_read(profile, (struct pprof_options){0});
    char *before = dump(profile), *after = dump(copy);
    size_t same = 0;
    while (before[same] && before[same] == after[same])
        same++;
    same = same > 80 ? same - 80 : 0;
    ck_assert_msg(strcmp(before, after) == 0, "wrote\n%.300s\nbut read\n%.300s", before + same, after + same);
    free(before);
    free(after);
    prof_profile_free(copy);
    prof_profile_free(profile);
}

START_TEST(the_whole_model_survives)
{
    prof_profile *profile = sample_profile((uint64_t)_i, (size_t)_i * (size_t)_i * 20);
    profile->default_metric = (size_t)_i % profile->metric_count;
    profile->heading.clock = (prof_clock)(_i % 3);
    assert_survives(profile);
}
END_TEST

START_TEST(stacks_that_share_callers_are_neighbours)
{
    static const char *const stacks[] = {"main;a;x", "main;b;x", "main;a;y", "main", "main;b;y"};
    prof_profile *profile = profile_create();
    for (size_t i = 0; i < ARRAY_LENGTH(stacks); i++)
        sample_add(profile, stacks[i], PROF_METRIC_TIME, i + 1);
    prof_profile *copy = write_and_read(profile, (struct pprof_options){0});
    const uint64_t expected[] = {0, 1, 3, 2, 5, 4};
    ck_assert_uint_eq(copy->sample_count, ARRAY_LENGTH(expected));
    ck_assert_mem_eq(copy->metrics[0].values, expected, sizeof expected);
    prof_profile_free(copy);
    prof_profile_free(profile);
}
END_TEST

START_TEST(an_empty_profile_opens)
{
    prof_profile *profile = profile_create();
    prof_profile *copy = write_and_read(profile, (struct pprof_options){0});
    ck_assert_uint_eq(copy->node_count, 1);
    prof_profile_free(copy);
    profile_metric(profile, PROF_METRIC_TIME, false);
    assert_survives(profile);
}
END_TEST

START_TEST(labels_named_like_ours_survive)
{
    static const struct label labels[] = {
        {"thread", "mine"},   {"thread_id", "7"},      {"thread id", "8"},      {"thread_name", "x"},
        {"state", "waiting"}, {"process", "1"},        {"label.state", "both"}, {"label.", "bare"},
        {"bytes", "12"},      {"pprof::base", "true"}, {"empty", ""},           {"", "no key"},
    };
    prof_profile *profile = profile_create();
    for (uint32_t count = 0; count <= ARRAY_LENGTH(labels); count++) {
        struct context context = {count % 2, count % 2 ? "real" : "", count % STATE_COUNT, labels, count, 0};
        sample_add_in(profile, context, "main", PROF_METRIC_TIME, 1 + count);
    }
    assert_survives(profile);
}
END_TEST

START_TEST(notes_that_look_like_records_survive)
{
    prof_profile *profile = sample_profile(1, 1);
    profile_note_on(profile, NOTE_OTHER, "#libprof format\tversion=99");
    profile_note_on(profile, NOTE_OTHER, "# a = b");
    profile_note_on(profile, NOTE_OTHER, "last");
    assert_survives(profile);
}
END_TEST

START_TEST(foreign_metrics_named_like_ours_survive)
{
    prof_profile *profile = profile_create();
    uint32_t node = sample_node(profile, "main");
    profile->heading.clock = PROF_CLOCK_CPU;
    profile_add(profile, node, 0, profile_foreign_metric(profile, "cpu", UNIT_NANOSECONDS), 1);
    profile_add(profile, node, 0, profile_foreign_metric(profile, "cpu", UNIT_BYTES), 2);
    profile_add(profile, node, 0, profile_foreign_metric(profile, "samples", UNIT_COUNT), 3);
    profile_add(profile, node, 0, profile_metric(profile, PROF_METRIC_TIME, true), INT64_MAX);
    assert_survives(profile);
}
END_TEST

START_TEST(inlined_frames_without_a_host_survive)
{
    prof_profile *profile = profile_create();
    uint32_t module = profile_module(profile, (struct module){"/lib/other.so", "ab"});
    size_t time = profile_metric(profile, PROF_METRIC_TIME, false);
    uint32_t node = ROOT_NODE;
    for (uint32_t i = 0; i < 6; i++) {
        uint32_t function = profile_function(profile, (struct function){"f", "f.c", 1, i % 4 < 2 ? 0 : module});
        node = profile_node(profile, node, profile_frame(profile, (struct frame){function, 5, i != 3, 0}));
        profile_add(profile, node, 0, time, 1 + i);
    }
    assert_survives(profile);
}
END_TEST

static prof_profile *deep_profile(const char *root, uint32_t depth)
{
    prof_profile *profile = profile_create();
    uint32_t function = profile_function(profile, (struct function){.name = "descend"});
    uint32_t node = sample_node(profile, root);
    for (uint32_t line = 2; line <= depth; line++)
        node = profile_node(profile, node, profile_frame(profile, (struct frame){function, line, line % 2, 0}));
    profile_add(profile, node, 0, profile_metric(profile, PROF_METRIC_TIME, true), 7);
    return profile;
}

START_TEST(stacks_within_the_limit_survive)
{
    assert_survives(deep_profile("main", MAX_STACK_FRAMES));
    assert_survives(deep_profile(TRUNCATED_NAME, MAX_STACK_FRAMES + 1));
}
END_TEST

START_TEST(deeper_stacks_keep_their_innermost_frames)
{
    prof_profile *profile = deep_profile("main", 3000);
    prof_profile *copy = write_and_read(profile, (struct pprof_options){0});
    ck_assert_uint_eq(copy->node_count, 2 + MAX_STACK_FRAMES);
    assert_dump_contains(copy, "sample 7\t0 {}\tdescend {:0 } 3000\t");
    assert_dump_contains(copy, "\tdescend {:0 } 1977 inlined\t[truncated] {:0 } 0\n");
    assert_dump_contains(copy, "note The deepest stacks");
    assert_survives(copy);

    copy = write_and_read(profile, (struct pprof_options){.dialect = PPROF_PYROSCOPE});
    ck_assert_uint_eq(copy->node_count, 1 + 1000);
    prof_profile_free(copy);
    prof_profile_free(profile);
}
END_TEST

START_TEST(a_subset_holds_only_its_metrics)
{
    prof_profile *profile = sample_profile(3, 200);
    size_t wait = profile_metric_index(profile, PROF_METRIC_LOCK_WAIT);
    prof_profile *copy = write_and_read(profile, (struct pprof_options){.metrics = 1u << wait});
    ck_assert_uint_eq(copy->metric_count, 1);
    ck_assert_int_eq(copy->metrics[0].id, PROF_METRIC_LOCK_WAIT);
    ck_assert_uint_eq(profile_sum(copy, 0), profile_sum(profile, wait));
    ck_assert_uint_lt(copy->sample_count, profile->sample_count);
    ck_assert_uint_eq(copy->note_count, profile->note_count);
    prof_profile_free(copy);
    prof_profile_free(profile);
}
END_TEST

static const struct {
    enum pprof_dialect dialect;
    const char *present[4], *absent;
} dialects[] = {
    {PPROF_FILE, {"alloc_space", "thread_id", "9 lives", "#libprof durations"}, "wall-time"},
    {PPROF_DATADOG, {"alloc-space", "thread id", "wall-samples", "thread_name"}, "#libprof durations"},
    {PPROF_PYROSCOPE, {"alloc_space", "label_9_lives", "label_state", "http_route"}, "thread_id"},
};

START_TEST(each_dialect_has_its_names)
{
    prof_profile *profile = sample_profile(4, 20);
    struct label labels[] = {{"9 lives", "a"}, {"state", "b"}, {"http.route", "c"}};
    sample_add_in(profile, (struct context){.labels = labels, .label_count = 3}, "main", PROF_METRIC_CALLS, 1);
    struct buffer packed = {0}, bare = {0};
    size_t size;
    ck_assert_int_eq(pprof_encode(profile, (struct pprof_options){.dialect = dialects[_i].dialect}, &packed, &size),
                     PROF_OK);
    ck_assert_int_eq(gzip_unpack((const uint8_t *)packed.data, packed.size, SIZE_MAX, &bare), PROF_OK);
    ck_assert_uint_eq(size, bare.size);
    for (size_t i = 0; i < ARRAY_LENGTH(dialects[_i].present); i++)
        ck_assert_ptr_nonnull(memmem(bare.data, size, dialects[_i].present[i], strlen(dialects[_i].present[i])));
    ck_assert_ptr_null(memmem(bare.data, size, dialects[_i].absent, strlen(dialects[_i].absent)));

    prof_profile *copy = read_bytes(&bare);
    FOR_EACH_METRIC(id) {
        bool has_place = dialects[_i].dialect != PPROF_DATADOG || metric_describe(id)->types[0].datadog;
        ck_assert_int_eq(profile_metric_index(copy, id) != NO_METRIC, has_place);
        ck_assert_uint_eq(profile_sum_by_id(copy, id), has_place ? profile_sum_by_id(profile, id) : 0);
    }
    buffer_free(&packed);
    buffer_free(&bare);
    prof_profile_free(copy);
    prof_profile_free(profile);
}
END_TEST

void add_round_trip_tests(Suite *suite)
{
    TCase *tests = add_case(suite, "round trip");
    tcase_add_loop_test(tests, the_whole_model_survives, 0, 12);
    tcase_add_test(tests, stacks_that_share_callers_are_neighbours);
    tcase_add_test(tests, an_empty_profile_opens);
    tcase_add_test(tests, labels_named_like_ours_survive);
    tcase_add_test(tests, notes_that_look_like_records_survive);
    tcase_add_test(tests, foreign_metrics_named_like_ours_survive);
    tcase_add_test(tests, inlined_frames_without_a_host_survive);
    tcase_add_test(tests, stacks_within_the_limit_survive);
    tcase_add_test(tests, deeper_stacks_keep_their_innermost_frames);
    tcase_add_test(tests, a_subset_holds_only_its_metrics);
    tcase_add_loop_test(tests, each_dialect_has_its_names, 0, ARRAY_LENGTH(dialects));
}
