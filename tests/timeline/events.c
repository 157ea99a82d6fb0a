/* When there is a timeline, and what is on it. */
#include <stdlib.h>
#include <string.h>

#include "tests/timeline/suite.h"

static const struct {
    prof_options options;
    bool has_timeline;
    prof_clock clock;
} defaults[] = {
    {{.output = "a.prof"}, false, PROF_CLOCK_CPU},
    {{.output = "a.pb.gz"}, false, PROF_CLOCK_CPU},
    {{.output = "a.html"}, true, PROF_CLOCK_CPU},
    {{.output = "a.pftrace"}, true, PROF_CLOCK_CPU},
    {{.output = "a", .format = "text,perfetto"}, true, PROF_CLOCK_CPU},
    {{.output = "a.html", .format = "text"}, false, PROF_CLOCK_CPU},
    {{.output = "a.html", .timeline = PROF_OFF}, false, PROF_CLOCK_CPU},
    {{.slow = NS_PER_S}, true, PROF_CLOCK_WALL},
    {{.slow = NS_PER_S, .clock = PROF_CLOCK_CPU}, true, PROF_CLOCK_CPU},
};

START_TEST(formats_and_slow_turn_it_on)
{
    prof_options options = defaults[_i].options;
    options.size = sizeof options;
    start_session(options);
    const prof_profile *profile = stop_session();
    ck_assert_int_eq(profile->timeline.is_recorded, defaults[_i].has_timeline);
    ck_assert_int_eq(profile->heading.clock, defaults[_i].clock);
}
END_TEST

START_TEST(what_needs_it_is_refused_without_it)
{
    ck_assert_int_eq(prof_start(&PROF_OPTIONS(.output = "a.pftrace", .timeline = PROF_OFF)), PROF_ERR_INVALID);
    ck_assert_contains(prof_last_error(), "perfetto holds only the timeline");
    ck_assert_int_eq(prof_start(&PROF_OPTIONS(.slow = 1, .timeline = PROF_OFF)), PROF_ERR_INVALID);
    ck_assert_contains(prof_last_error(), "slow explains blocks from the timeline");
    ck_assert_int_eq(prof_start(&PROF_OPTIONS(.timeline_memory = 100)), PROF_ERR_INVALID);
    ck_assert_contains(prof_last_error(), "64KiB");
}
END_TEST

#define REST_NS (200 * NS_PER_MS)

static KEPT void compute(void)
{
    COMPUTE_US(60000);
}

static KEPT void rest(void)
{
    nap_ns(REST_NS);
}

static const struct timeline_event *find_block(const prof_profile *profile, const char *name)
{
    FOR_EACH_EVENT(event, profile) {
        if (is_named(profile, event, name))
            return event;
    }
    ck_abort_msg("there is no block called %s", name);
    return profile->timeline.events;
}

/* Every such sample must lie in the block. A waiting thread is looked at a moment before its sample is stamped. */
static uint64_t sampled_ns_in(const prof_profile *profile, const struct timeline_event *block, const char *function,
                              enum run_state state)
{
    uint64_t ns = 0;
    FOR_EACH_EVENT(event, profile) {
        if (event->kind != TIMELINE_SAMPLE || profile->contexts[event->context].state != state ||
            !stack_has(profile, event->subject, function))
            continue;
        ck_assert_uint_ge(event->start_ns, block->start_ns);
        ck_assert(state == STATE_WAITING || event->start_ns <= event_end(block));
        ns += event->value;
    }
    return ns;
}

START_TEST(samples_zones_labels_and_passes_are_on_one_clock)
{
    start_session(PROF_OPTIONS(.timeline = PROF_ON, .clock = PROF_CLOCK_WALL));
    uint64_t before = clock_ns(CLOCK_REALTIME), cpu_ns;
    {
        PROFILE_LABEL("route", "/cart");
        PROFILE_ZONE("computing");
        cpu_ns = CPU_NS_OF(compute());
    }
    {
        PROFILE_ZONE("resting");
        rest();
    }
    uint64_t after = clock_ns(CLOCK_REALTIME);
    const prof_profile *profile = stop_session();
    const struct timeline_event *pass = find_block(profile, "prof_start"), *label = find_block(profile, "/cart"),
                                *computing = find_block(profile, "computing"),
                                *resting = find_block(profile, "resting");
    ck_assert(pass->start_ns <= label->start_ns && label->start_ns <= computing->start_ns);
    ck_assert(event_end(computing) <= event_end(label) && event_end(label) <= resting->start_ns);
    ck_assert(event_end(resting) <= event_end(pass));
    ck_assert(label->start_ns + NS_PER_MS > before && event_end(resting) < after + NS_PER_MS);
    ck_assert_str_eq(profile->contexts[computing->context].labels[0].value, "/cart");
    ck_assert_uint_eq(profile->contexts[resting->context].thread_id, (uint32_t)gettid());
    assert_within(sampled_ns_in(profile, computing, "compute", STATE_RUNNING), cpu_ns, 50);
    assert_within(sampled_ns_in(profile, resting, "rest", STATE_WAITING), REST_NS, 50);
}
END_TEST

START_TEST(the_newest_are_kept_and_the_totals_cover_all)
{
    start_session(PROF_OPTIONS(.output = "small.prof", .timeline = PROF_ON, .timeline_memory = 64 << 10));
    {
        PROFILE_ZONE("first");
    }
    run_quick_zones(100000);
    {
        PROFILE_ZONE("last");
    }
    const prof_profile *profile = stop_session();
    ck_assert(blocks_named(profile, "quick") == 100000 && blocks_named(profile, "first") == 1);
    ck_assert(events_named(profile, "first") == 0 && events_named(profile, "last") == 1);
    ck_assert(profile->timeline.event_count > 1000 && profile->timeline.event_count <= (64 << 10) / 32);
    char *report = read_file("small.prof");
    ck_assert_contains(report, "complete for the last");
    free(report);
}
END_TEST

static void run_pass(bool is_last)
{
    PROFILE_SCOPE("passes.pb.gz", .timeline = PROF_ON, .timeline_memory = 64 << 10);
    run_quick_zones(500);
    if (is_last)
        prof_flush();
}

START_TEST(a_repeated_scope_stays_within_its_memory)
{
    for (int pass = 1; pass <= 30; pass++)
        run_pass(pass == 30);
    const prof_profile *profile = load_profile("passes.pb.gz");
    ck_assert_uint_eq(blocks_named(profile, "quick"), 15000);
    ck_assert_uint_eq(blocks_named(profile, "run_pass"), 29);
    ck_assert_uint_le(profile->timeline.event_count, (64 << 10) / 32 + 10);
    ck_assert_uint_gt(timeline_missing_ns(profile, timeline_extent(profile)), 0);
}
END_TEST

void add_event_tests(Suite *suite)
{
    TCase *tests = add_case(suite, "events");
    tcase_add_loop_test(tests, formats_and_slow_turn_it_on, 0, sizeof defaults / sizeof *defaults);
    tcase_add_test(tests, what_needs_it_is_refused_without_it);
    tcase_add_test(tests, samples_zones_labels_and_passes_are_on_one_clock);
    tcase_add_test(tests, the_newest_are_kept_and_the_totals_cover_all);
    tcase_add_test(tests, a_repeated_scope_stays_within_its_memory);
}
