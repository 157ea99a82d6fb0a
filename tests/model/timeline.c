/* Timelines that are made up, so that every figure is known. */
#include <stdlib.h>

#include "formats/pprof/pprof.h"
#include "formats/text/text.h"
#include "model/filter.h"
#include "model/merge.h"
#include "model/metric.h"
#include "model/query.h"
#include "model/slow_blocks.h"
#include "model/thinning.h"
#include "model/timeline_work.h"
#include "tests/model/sample.h"
#include "tests/model/suite.h"

#define MS UINT64_C(1000000)

static uint64_t total(const prof_profile *profile, const char *function, prof_metric metric)
{
    uint64_t value;
    return profile_total(profile, function, metric, &value) == PROF_OK ? value : 0;
}

static prof_profile *select_part(const prof_profile *profile, uint64_t from_ms, uint64_t to_ms, bool only_slow)
{
    prof_profile *part;
    struct time_range range = {SAMPLE_START_NS + from_ms * MS, SAMPLE_START_NS + to_ms * MS};
    ck_assert_int_eq(timeline_select(profile, range, only_slow, &part), PROF_OK);
    return part;
}

static char *report_of(const prof_profile *profile)
{
    struct buffer text = {0};
    ck_assert_int_eq(text_write(profile, &text), PROF_OK);
    return buffer_take(&text);
}

START_TEST(slow_blocks_are_explained_and_grouped)
{
    prof_profile *profile = sample_frames();
    char *report = report_of(profile);
    ck_assert_contains(report, "Slow blocks: 4 took longer than 20.0 ms");
    ck_assert_contains(report, "  63.0 ms  zone frame, number 11: 21.0 times the median of 3.00 ms\n"
                               "      30.0 ms from the start (12:00:00.030 UTC), in thread game (41), with level=1\n");
    ck_assert_contains(report, "+60.0 ms   0 ns  running  rebuild > hash\n      With the same cause: 53.0 ms at ");
    ck_assert_contains(report, "+40.0 ms   0 ns   lock  draw > take, held by ... > save > flush\n");
    ck_assert_contains(report, "+30.0 ms  2.00 ms  running  update\n");
    ck_assert_contains(report, "480 ms    100  3.00 ms");
    free(report);
    prof_profile_free(profile);
}
END_TEST

START_TEST(a_range_has_the_work_of_every_thread_in_it)
{
    prof_profile *profile = sample_frames(), *part = select_part(profile, 27, 42, false);
    ck_assert_uint_eq(total(part, "update", PROF_METRIC_TIME), 4 * MS);
    ck_assert_uint_eq(total(part, "rebuild", PROF_METRIC_TIME), 10 * MS);
    ck_assert_uint_eq(total(part, "save", PROF_METRIC_TIME), 15 * MS);
    ck_assert_uint_eq(part->heading.elapsed_ns, 15 * MS);
    prof_profile_free(part);
    prof_profile_free(profile);
}
END_TEST

START_TEST(slow_keeps_only_the_blocks_own_work)
{
    prof_profile *profile = sample_frames(), *part = select_part(profile, 0, 1000, true);
    ck_assert_uint_eq(total(part, NULL, PROF_METRIC_TIME), (63 + 53 + 43 + 33) * MS);
    ck_assert_uint_eq(total(part, "take", PROF_METRIC_LOCK_WAIT), 40 * MS);
    ck_assert_uint_eq(total(part, "save", PROF_METRIC_TIME), 0);
    prof_profile_free(part);
    prof_profile_free(profile);
}
END_TEST

START_TEST(traced_calls_give_times_and_counts)
{
    static const struct {
        const char *stack;
        uint64_t start_ms, ms;
    } calls[] = {{"main", 0, 100}, {"main;parse", 0, 30}, {"main;parse;next", 10, 5}, {"main;parse", 50, 30}};
    prof_profile *profile = profile_create();
    profile->heading.mode = PROF_MODE_TRACE;
    profile->timeline.is_recorded = true;
    for (size_t i = 0; i < sizeof calls / sizeof *calls; i++) {
        sample_add(profile, calls[i].stack, PROF_METRIC_TIME, 1);
        sample_add(profile, calls[i].stack, PROF_METRIC_CALLS, 1);
        profile_add_event(profile,
                          (struct timeline_event){SAMPLE_START_NS + calls[i].start_ms * MS, calls[i].ms * MS,
                                                  sample_node(profile, calls[i].stack), .kind = TIMELINE_CALL});
    }
    timeline_sort(profile);
    prof_profile *all = select_part(profile, 0, 100, false), *part = select_part(profile, 12, 60, false);
    ck_assert_uint_eq(total(all, "main", PROF_METRIC_CALLS) * 10 + total(all, "parse", PROF_METRIC_CALLS), 12);
    ck_assert_uint_eq(total(part, "main", PROF_METRIC_TIME), 48 * MS);
    ck_assert_uint_eq(total(part, "parse", PROF_METRIC_TIME), 28 * MS);
    ck_assert_uint_eq(total(part, "next", PROF_METRIC_TIME), 3 * MS);
    ck_assert_uint_eq(total(part, "parse", PROF_METRIC_CALLS), 1);
    prof_profile_free(all);
    prof_profile_free(part);
    prof_profile_free(profile);
}
END_TEST

START_TEST(pprof_holds_it_all)
{
    prof_profile *profile = sample_frames(), *read;
    struct buffer file = {0};
    ck_assert_int_eq(pprof_write(profile, &file), PROF_OK);
    ck_assert_int_eq(pprof_read(file.data, file.size, "frames", &read), PROF_OK);
    char *before = report_of(profile), *after = report_of(read);
    ck_assert_str_eq(before, after);
    ck_assert_uint_eq(read->timeline.event_count, profile->timeline.event_count);
    free(before);
    free(after);
    buffer_free(&file);
    prof_profile_free(read);
    prof_profile_free(profile);
}
END_TEST

START_TEST(a_merge_lines_events_up_by_time)
{
    prof_profile *sum = sample_frames(), *earlier = sample_frames();
    for (size_t i = 0; i < earlier->timeline.event_count; i++)
        earlier->timeline.events[i].start_ns -= 21 * MS;
    ck_assert_int_eq(profile_merge(sum, earlier), PROF_OK);
    prof_profile *part = select_part(sum, 20, 42, false);
    ck_assert_uint_eq(total(part, "rebuild", PROF_METRIC_TIME), (10 + 22) * MS);
    ck_assert_uint_eq(sum->timeline.slow_count, 8);
    prof_profile_free(part);
    prof_profile_free(earlier);
    prof_profile_free(sum);
}
END_TEST

START_TEST(a_filter_applies_to_events)
{
    prof_profile *profile = sample_frames(), *saver;
    ck_assert_int_eq(profile_filter(profile, &(struct filter){.thread = "saver"}, &saver), PROF_OK);
    prof_profile *part = select_part(saver, 0, 100, false);
    ck_assert_uint_eq(total(part, NULL, PROF_METRIC_TIME), 100 * MS);
    ck_assert_uint_eq(total(part, "save", PROF_METRIC_TIME), 100 * MS);
    prof_profile_free(part);
    prof_profile_free(saver);
    prof_profile_free(profile);
}
END_TEST

START_TEST(trimming_keeps_the_newest_and_the_slowest_and_says_so)
{
    prof_profile *profile = sample_frames();
    ck_assert_int_eq(timeline_trim(profile, 100, 1), PROF_OK);
    ck_assert_uint_lt(profile->timeline.event_count, 250);
    char *report = report_of(profile);
    ck_assert_contains(report, "+60.0 ms");
    ck_assert_contains(report, "The longest 1 were kept");
    ck_assert_contains(report, "complete for the last 4");
    prof_profile *during = select_part(profile, 31, 91, false);
    ck_assert_uint_eq(total(during, "save", PROF_METRIC_TIME), 60 * MS);
    ck_assert_contains(during->notes[1], "does not reach back");
    free(report);
    prof_profile_free(during);
    prof_profile_free(profile);
}
END_TEST

START_TEST(trimming_empties_the_shortest_slow_blocks_once_their_events_fill_the_limit)
{
    prof_profile *profile = profile_create();
    for (uint64_t block = 0; block < 20; block++) {
        const uint64_t start = (block + 1) * 1000;
        profile_add_event(profile, (struct timeline_event){start, 900 - block, .kind = TIMELINE_PASS, .is_slow = true});
        for (uint64_t step = 1; step < 30; step++)
            profile_add_event(profile, (struct timeline_event){start + step, 1, .kind = TIMELINE_ZONE});
    }
    ck_assert_int_eq(timeline_trim(profile, 100, 20), PROF_OK);
    size_t slow = 0, zones[20] = {0};
    for (size_t i = 0; i < profile->timeline.event_count; i++) {
        const struct timeline_event *event = &profile->timeline.events[i];
        slow += event->is_slow;
        zones[event->start_ns / 1000 - 1] += event->kind == TIMELINE_ZONE;
    }
    ck_assert_uint_eq(slow, 20);
    for (size_t block = 0; block < 16; block++) /* the later ones are among the newest */
        ck_assert_uint_eq(zones[block], block < 4 ? 29 : 0);
    prof_profile_free(profile);
}
END_TEST

START_TEST(condensing_again_and_again_keeps_all_the_time_and_says_so)
{
    prof_profile *profile = sample_frames();
    for (size_t most = 900; most >= 540; most -= 120) {
        ck_assert_int_eq(timeline_condense(profile, most, 1), PROF_OK);
        ck_assert_uint_le(profile->timeline.event_count, most);
    }
    size_t marks = 0;
    for (size_t i = 0; i < profile->timeline.event_count; i++) {
        const struct timeline_event *event = &profile->timeline.events[i];
        marks += event->kind == TIMELINE_GAP;
        ck_assert(event->kind != TIMELINE_GAP || gap_resolutions(event).ns[SORT_SAMPLES][0] > MS);
    }
    ck_assert_uint_eq(marks, 1);
    char *report = report_of(profile);
    ck_assert_contains(report, "+60.0 ms");
    ck_assert_contains(report, "a merge thinned the rest");
    prof_profile *whole = select_part(profile, 0, 480, false);
    ck_assert_uint_eq(total(whole, "save", PROF_METRIC_TIME), 480 * MS);
    ck_assert_uint_eq(total(whole, "run_frame", PROF_METRIC_TIME), 480 * MS);
    ck_assert_contains(whole->notes[1], "A merge thinned");
    free(report);
    prof_profile_free(whole);
    prof_profile_free(profile);
}
END_TEST

void add_timeline_tests(Suite *suite)
{
    TCase *tests = add_case(suite, "timeline");
    tcase_add_test(tests, slow_blocks_are_explained_and_grouped);
    tcase_add_test(tests, a_range_has_the_work_of_every_thread_in_it);
    tcase_add_test(tests, slow_keeps_only_the_blocks_own_work);
    tcase_add_test(tests, traced_calls_give_times_and_counts);
    tcase_add_test(tests, pprof_holds_it_all);
    tcase_add_test(tests, a_merge_lines_events_up_by_time);
    tcase_add_test(tests, a_filter_applies_to_events);
    tcase_add_test(tests, trimming_empties_the_shortest_slow_blocks_once_their_events_fill_the_limit);
    tcase_add_test(tests, condensing_again_and_again_keeps_all_the_time_and_says_so);
    tcase_add_test(tests, trimming_keeps_the_newest_and_the_slowest_and_says_so);
}
