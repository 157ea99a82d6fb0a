/* The stored files of samples/, and what other profilers write. Expected figures are those of each file's own tool. */
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "formats/pprof/schema.h"
#include "formats/pprof/wire.h"
#include "model/metric.h"
#include "model/query.h"
#include "tests/pprof/helpers.h"

static prof_profile *open_stored(const char *name)
{
    struct buffer bytes = stored_bytes(name);
    prof_profile *profile = read_bytes(&bytes);
    buffer_free(&bytes);
    return profile;
}

START_TEST(a_file_of_version_1_opens_as_it_was_written)
{
    prof_profile *profile = open_stored("libprof-1.pb.gz");
    struct buffer expected = stored_bytes("libprof-1.dump");
    char *text = dump(profile);
    ck_assert(strcmp(text, expected.data) == 0);
    free(text);
    buffer_free(&expected);
    prof_profile_free(profile);
}
END_TEST

static uint64_t total_of(const prof_profile *profile, const char *function, prof_metric metric)
{
    uint64_t value;
    ck_assert_int_eq(profile_total(profile, function, metric, &value), PROF_OK);
    return value;
}

START_TEST(a_stored_timeline_opens_with_its_probes_peak_and_process)
{
    prof_profile *profile = open_stored("libprof-1-timeline.pb.gz");
    ck_assert_uint_eq(total_of(profile, "price", PROF_METRIC_CALLS), 10);
    ck_assert_uint_eq(total_of(profile, "price", PROF_METRIC_PEAK_BYTES), 1000000);
    ck_assert_uint_eq(total_of(profile, "price", PROF_METRIC_TEMPORARY_COUNT), 10);
    ck_assert_uint_eq(total_of(profile, "restock", PROF_METRIC_LOCK_BLAME) / 1000000, 133);
    ck_assert_uint_eq(profile->probe_count, 1);
    ck_assert_str_eq(profile->processes[0].arguments, "./shop --till 3");
    ck_assert_uint_eq(profile->processes[0].peak_unix_ns, UINT64_C(1798680655408508249));
    ck_assert_uint_eq(profile->timeline.event_count, 796);
    unsigned slow = 0, held = 0;
    for (size_t index = 0; index < profile->timeline.event_count; index++) {
        const struct timeline_event *event = &profile->timeline.events[index];
        slow += event->is_slow && event->detail == 7 && event->value / 1000000 == 133;
        held += event->kind == TIMELINE_LOCK_WAIT && event->detail != 0;
    }
    ck_assert_uint_eq(slow, 2);
    ck_assert_uint_eq(held, 1);
    prof_profile_free(profile);
}
END_TEST

static const struct {
    const char *file, *default_metric;
    uint64_t sum;
    const char *part;
} stored[] = {
    {"go-cpu.pb.gz", "time", 40000000, "{route=/search} {state=busy}\tmain.spin {./main.go:0"},
    {"go-heap.pb.gz", "live_bytes", 657152, "sample 10 655360 10 655360\t0 {}\tmain.allocate {"},
    {"go-mutex.pb.gz", "lock_wait", 15728702, "service} 223 inlined\tmain.contend {"},
    {"gperftools.pb.gz", "time", 50000000, "\tlibc.so.6+0x27249 {:0 /usr/lib/x86_64-linux-gnu/libc.so.6} 0\t"},
    {"gperftools.raw", "samples", 5, "sample 4\t0 {}\tmix {:0 } 0 inlined\tparse {:0 } 0\tmain {:0 } 0\t"},
    {"gperftools.collapsed", "weight", 5, "sample 4\t0 {}\tmix {:0 } 0 inlined\tparse {:0 } 0\tmain {:0 } 0\t"},
    {"windows.folded", "weight", 100, "sample 70\t0 {}\tnext token {:0 } 0\tparse {:0 } 0\tmain {:0 } 0\n"},
};

START_TEST(files_of_other_profilers_open)
{
    prof_profile *profile = open_stored(stored[_i].file);
    ck_assert_str_eq(profile->metrics[profile->default_metric].name, stored[_i].default_metric);
    ck_assert_uint_eq(profile_sum(profile, profile->default_metric), stored[_i].sum);
    assert_dump_contains(profile, stored[_i].part);
    prof_profile_free(profile);
}
END_TEST

START_TEST(a_file_that_pprof_merged_has_both_headings)
{
    prof_profile *one = open_stored("libprof-1.pb.gz"), *merged = open_stored("libprof-1-merged.pb.gz");
    ck_assert_uint_eq(merged->heading.passes, 2 * one->heading.passes);
    ck_assert_uint_gt(merged->heading.cpu_ns, one->heading.cpu_ns);
    ck_assert_uint_gt(merged->heading.elapsed_ns, one->heading.elapsed_ns);
    ck_assert_str_eq(merged->heading.engine, one->heading.engine);
    ck_assert_uint_eq(merged->note_count, one->note_count + 1);
    ck_assert_contains(merged->notes[0], "may count a live block once for each period");
    ck_assert_uint_eq(merged->metric_count, one->metric_count);
    assert_dump_contains(merged, "metric calls id 3 unit 0 exact\n");
    assert_dump_contains(merged, "{worker} waiting {route=");
    prof_profile_free(one);
    prof_profile_free(merged);
}
END_TEST

START_TEST(a_file_that_pprof_filtered_says_so)
{
    prof_profile *whole = open_stored("libprof-1.pb.gz"), *part = open_stored("libprof-1-filtered.pb.gz");
    uint64_t under_render;
    ck_assert_int_eq(profile_total(whole, "render", PROF_METRIC_TIME, &under_render), PROF_OK);
    ck_assert_uint_eq(profile_sum(part, part->default_metric), under_render);
    ck_assert_uint_eq(part->heading.cpu_ns, 0);
    assert_dump_contains(part, "note Another tool has changed");
    prof_profile_free(whole);
    prof_profile_free(part);
}
END_TEST

START_TEST(gperftools_without_names_gets_the_cure)
{
    struct buffer bytes = stored_bytes("gperftools.unnamed");
    assert_refused(&bytes, "go tool pprof -proto PROGRAM FILE");
    buffer_append_text(&bytes, "heap profile:      2:   400000 [     2:   400000] @ heapprofile\n");
    assert_refused(&bytes, "google-pprof --raw PROGRAM FILE");
}
END_TEST

START_TEST(gperftools_names_keep_their_decrement_operators)
{
    struct buffer bytes = {0};
    buffer_append_text(&bytes, "--- symbol\n0x10 step--it::operator--(int)--list<int>\n---\n--- profile\n");
    buffer_append(&bytes, (uint64_t[]){0, 3, 0, 1, 0, 9, 2, 0x10, 0x20}, 9 * sizeof(uint64_t));
    prof_profile *profile = read_bytes(&bytes);
    assert_dump_contains(profile, "sample 9\t0 {}\tlist<int> {:0 } 0 inlined\tit::operator--(int) {:0 } 0 inlined\t"
                                  "step {:0 } 0\t0x20 {:0 } 0\n");
    prof_profile_free(profile);
    buffer_truncate(&bytes, bytes.size - 1);
    assert_refused(&bytes, "byte 109: a stack runs past the end");
}
END_TEST

START_TEST(units_are_scaled_and_sample_types_kept_apart)
{
    struct buffer message = begin_message(), sample = {0};
    put_string(&message, "wall");
    put_string(&message, "milliseconds");
    for (size_t i = 0; i < 2; i++)
        wire_put_numbers(&message, PROFILE_SAMPLE_TYPE, (uint64_t[]){0, FIRST_FREE_STRING, FIRST_FREE_STRING + 1}, 3);
    put_location(&message, UINT64_MAX, 1);
    wire_put_number(&sample, SAMPLE_LOCATION, UINT64_MAX);
    wire_put_bytes(&sample, SAMPLE_VALUE, "\1\2\3", 3);
    wire_put_numbers(&sample, SAMPLE_LABEL, (uint64_t[]){0, 3, 0, 42}, LABEL_UNIT);
    wire_put_message(&message, PROFILE_SAMPLE, &sample);
    prof_profile *profile = read_bytes(&message);
    assert_dump_contains(profile,
                         "metric time id 1 unit 1\nmetric wall id 0 unit 1\nmetric wall_2 id 0 unit 1 default");
    assert_dump_contains(profile, "sample 1 2000000 3000000\t0 {} {work=42}\twork {");
    prof_profile_free(profile);
    buffer_free(&message);
    buffer_free(&sample);
}
END_TEST

START_TEST(text_that_starts_with_a_line_end_is_not_taken_for_pprof)
{
    static const char text[] = "\n\nmain;work 12\n";
    ck_assert(!pprof_recognises(text, strlen(text)));
    ck_assert(!pprof_recognises("", 0));
}
END_TEST

void add_foreign_tests(Suite *suite)
{
    TCase *tests = add_case(suite, "foreign");
    tcase_add_test(tests, a_file_of_version_1_opens_as_it_was_written);
    tcase_add_test(tests, a_stored_timeline_opens_with_its_probes_peak_and_process);
    tcase_add_loop_test(tests, files_of_other_profilers_open, 0, ARRAY_LENGTH(stored));
    tcase_add_test(tests, a_file_that_pprof_merged_has_both_headings);
    tcase_add_test(tests, a_file_that_pprof_filtered_says_so);
    tcase_add_test(tests, gperftools_without_names_gets_the_cure);
    tcase_add_test(tests, gperftools_names_keep_their_decrement_operators);
    tcase_add_test(tests, units_are_scaled_and_sample_types_kept_apart);
    tcase_add_test(tests, text_that_starts_with_a_line_end_is_not_taken_for_pprof);
}
