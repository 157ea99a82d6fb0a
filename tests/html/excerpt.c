/* What is left of a profile that is too large for its page. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "formats/html/excerpt.h"
#include "model/metric.h"
#include "model/summary.h"
#include "tests/html/shop.h"
#include "tests/html/suite.h"
#include "tests/model/sample.h"
#include "tests/support/support.h"

static prof_profile *profile;
static struct slow_block *slow;
static struct excerpt excerpt;

static const prof_profile *thin(size_t samples, size_t events)
{
    size_t count;
    timeline_sort(profile);
    ck_assert_int_eq(slow_blocks_explain(profile, &slow, &count), PROF_OK);
    ck_assert_int_eq(excerpt_make(profile, slow, count, (struct excerpt_limits){samples, events}, &excerpt), PROF_OK);
    return &excerpt.shown;
}

static void destroy(void)
{
    excerpt_free(&excerpt);
    free(slow);
    prof_profile_free(profile);
}

struct tally {
    uint64_t count, sum, highest;
};

/* Of one function or thread, or with NULL and 0 of all. */
static struct tally tally(const prof_profile *of, enum timeline_kind kind, const char *function, uint32_t thread)
{
    struct tally tally = {0};
    for (const struct timeline_event *event = of->timeline.events;
         event < of->timeline.events + of->timeline.event_count; event++) {
        if (event->kind != kind || (thread && of->contexts[event->context].thread_id != thread) ||
            (function && strcmp(of->functions[node_function(of, event->subject)].name, function) != 0))
            continue;
        tally.count++;
        tally.sum += event->value;
        tally.highest = event->value > tally.highest ? event->value : tally.highest;
    }
    return tally;
}

START_TEST(thinned_events_keep_their_time_their_shares_the_spike_and_the_slow_blocks)
{
    profile = sample_frames();
    uint32_t context = profile_context(profile, (struct context){.thread_id = 7});
    uint32_t nodes[] = {sample_node(profile, "odd"), sample_node(profile, "even")};
    uint32_t name = profile_event_name(profile, (struct label){.value = "step"});
    for (uint64_t i = 0, ns = SAMPLE_START_NS + 1000 * MS; i < 100000; i++, ns += 1 << 20) {
        profile_add_event(
            profile, (struct timeline_event){ns, i % 2 ? MS : 3 * MS, nodes[i % 2], context, .kind = TIMELINE_SAMPLE});
        profile_add_event(profile, (struct timeline_event){ns, i == 54321 ? MS : i, name, .kind = TIMELINE_COUNTER});
        profile_add_event(profile,
                          (struct timeline_event){ns, i % 1000 ? 100 : MS, name, context, .kind = TIMELINE_LABEL});
    }
    const prof_profile *shown = thin(SIZE_MAX, 10000);
    ck_assert_uint_le(shown->timeline.event_count, 10000);
    ck_assert_uint_gt(shown->timeline.event_count, 2500);
    ck_assert_uint_eq(tally(shown, TIMELINE_SAMPLE, NULL, 7).sum, 200000 * MS);
    ck_assert_uint_eq(tally(shown, TIMELINE_SAMPLE, NULL, 41).sum, 480 * MS);
    ck_assert_double_eq_tol((double)tally(shown, TIMELINE_SAMPLE, "odd", 0).sum / (200000.0 * MS), 0.75, 0.03);
    ck_assert_uint_eq(tally(shown, TIMELINE_COUNTER, NULL, 0).highest, MS);
    ck_assert_uint_eq(tally(shown, TIMELINE_LABEL, NULL, 0).count, 100);
    ck_assert_uint_eq(tally(shown, TIMELINE_SAMPLE, "hash", 0).count, 110);
    ck_assert_uint_eq(excerpt.thinned.resolutions.ns[SORT_SPANS][0], 128);
    ck_assert_uint_gt(excerpt.thinned.resolutions.ns[SORT_SAMPLES][0], MS);
    ck_assert_uint_eq(excerpt.thinned.resolutions.ns[SORT_SAMPLES][1], 0);
    ck_assert_ptr_null(excerpt.note);
}
END_TEST

START_TEST(slow_blocks_stay_whatever_the_limit)
{
    profile = sample_frames();
    const prof_profile *shown = thin(2, 0);
    ck_assert_uint_eq(tally(shown, TIMELINE_ZONE, NULL, 0).sum, (63 + 53 + 43 + 33) * MS);
    const struct slow_cause *lock = &excerpt.slow[2].causes[0];
    ck_assert_str_eq(shown->functions[node_function(shown, lock->node)].name, "take");
    ck_assert_str_eq(shown->functions[node_function(shown, lock->holder)].name, "flush");
    ck_assert_uint_eq(shown->contexts[excerpt.slow_contexts[2]].thread_id, 41);
}
END_TEST

static double total_of(const prof_profile *of, const char *function, prof_metric metric)
{
    struct summary summary;
    ck_assert_int_eq(summary_build(of, SUMMARY_FUNCTIONS, &summary), PROF_OK);
    uint64_t total = 0;
    for (size_t i = 0; i < of->function_count; i++)
        if (strcmp(of->functions[i].name, function) == 0)
            total = cost_at(summary.function_costs, profile_metric_index(of, metric), i).total;
    summary_free(&summary);
    return (double)total;
}

START_TEST(cheap_stacks_are_drawn_and_stand_for_the_rest)
{
    profile = profile_create();
    uint64_t random = 1;
    sample_add(profile, "main;hot", PROF_METRIC_TIME, 1234 * MS);
    sample_add(profile, "main;leak", PROF_METRIC_LIVE_BYTES, 77);
    for (unsigned i = 0; i < 20000; i++) {
        char stack[64];
        (void)snprintf(stack, sizeof stack, "main;%s;f%u", sample_random(&random, 4) ? "wide" : "narrow", i);
        sample_add(profile, stack, PROF_METRIC_TIME, 1 + sample_random(&random, 2 * MS));
        sample_add(profile, stack, PROF_METRIC_CALLS, 1);
    }
    const prof_profile *shown = thin(3000, SIZE_MAX);
    ck_assert_double_eq_tol((double)shown->sample_count, 3000, 100);
    ck_assert_uint_lt(shown->function_count, 3100);
    ck_assert_double_eq(total_of(shown, "hot", PROF_METRIC_TIME), 1234 * MS);
    ck_assert_double_eq(total_of(shown, "leak", PROF_METRIC_LIVE_BYTES), 77);
    ck_assert_double_eq_tol(total_of(shown, "main", PROF_METRIC_CALLS), 20000, 400);
    double whole = total_of(profile, "main", PROF_METRIC_TIME);
    ck_assert_double_eq_tol(total_of(shown, "main", PROF_METRIC_TIME), whole, whole / 50);
    ck_assert_double_eq_tol(total_of(shown, "narrow", PROF_METRIC_TIME), total_of(profile, "narrow", PROF_METRIC_TIME),
                            whole / 50);
    ck_assert(!shown->metrics[profile_metric_index(shown, PROF_METRIC_CALLS)].exact);
    ck_assert_contains(excerpt.note, "20,002 stacks were thinned to");
}
END_TEST

void add_excerpt_tests(Suite *suite)
{
    TCase *tests = add_case(suite, "excerpt");
    tcase_add_checked_fixture(tests, NULL, destroy);
    tcase_add_test(tests, thinned_events_keep_their_time_their_shares_the_spike_and_the_slow_blocks);
    tcase_add_test(tests, slow_blocks_stay_whatever_the_limit);
    tcase_add_test(tests, cheap_stacks_are_drawn_and_stand_for_the_rest);
}
