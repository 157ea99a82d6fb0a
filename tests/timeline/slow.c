/* Slow blocks in real sessions. On a busy machine any block may be slow, so these look only at the ones made so. */
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "model/slow_blocks.h"
#include "tests/timeline/suite.h"

#define SLOW_NS (20 * NS_PER_MS)

static KEPT void update(void)
{
    COMPUTE_US(300);
}

static KEPT void rebuild(void)
{
    for (uint64_t until = thread_cpu_ns() + 3 * SLOW_NS; thread_cpu_ns() < until;)
        COMPUTE_US(200);
}

static KEPT void read_disk(void)
{
    nap_ns(3 * SLOW_NS);
}

static KEPT void do_frame(int number)
{
    update();
    if (number == 13)
        rebuild();
    if (number == 17)
        read_disk();
}

static struct slow_block explain(const prof_profile *profile, const char *name, uint64_t number)
{
    struct slow_block *blocks, found = {0};
    size_t count;
    ck_assert_int_eq(slow_blocks_explain(profile, &blocks, &count), PROF_OK);
    for (size_t index = 0; index < count; index++)
        if (is_named(profile, blocks[index].event, name) && blocks[index].event->detail == number)
            found = blocks[index];
    free(blocks);
    ck_assert_msg(found.event, "%s number %lu is not among the %zu slow blocks", name, number, count);
    return found;
}

static uint64_t extra_ns(const prof_profile *profile, struct slow_block block, const char *function, unsigned state)
{
    uint64_t ns = 0;
    for (const struct slow_cause *cause = block.causes; cause < block.causes + block.cause_count; cause++)
        ns += cause->state == state && stack_has(profile, cause->node, function) ? cause->extra_ns : 0;
    return ns;
}

static void assert_frames_are_explained(const prof_profile *profile, const char *name)
{
    ck_assert_uint_gt(extra_ns(profile, explain(profile, name, 13), "rebuild", STATE_RUNNING), SLOW_NS);
    ck_assert_uint_gt(extra_ns(profile, explain(profile, name, 17), "read_disk", STATE_WAITING), SLOW_NS);
}

static void run_frames(void)
{
    for (int number = 1; number <= 20; number++) {
        PROFILE_ZONE("frame");
        do_frame(number);
    }
}

/* At 5 Hz, these blocks would seldom have a sample at all. */
START_TEST(overdue_threads_are_sampled_densely)
{
    start_session(PROF_OPTIONS(.slow = SLOW_NS, .hz = 5, .engine = _i ? PROF_ENGINE_TIMER : PROF_ENGINE_AUTO));
    run_frames();
    assert_frames_are_explained(stop_session(), "frame");
}
END_TEST

START_TEST(the_rate_falls_again_and_the_totals_stay_right)
{
    start_session(PROF_OPTIONS(.slow = SLOW_NS, .hz = 200));
    uint64_t inside = 0, outside = 0;
    for (int round = 0; round < 4; round++) {
        {
            PROFILE_ZONE("stutter");
            inside += CPU_NS_OF(rebuild());
        }
        outside += CPU_NS_OF(for (int step = 0; step < 200; step++) update());
    }
    const prof_profile *profile = stop_session();
    assert_within(COST(profile, TIME, .function = "rebuild", .states = 1 << STATE_RUNNING), inside, 20);
    assert_within(COST(profile, TIME, .function = "update", .states = 1 << STATE_RUNNING), outside, 20);
    ck_assert_uint_lt(COST(profile, SAMPLES, .function = "update"), outside / NS_PER_MS);
}
END_TEST

START_TEST(labels_are_watched)
{
    start_session(PROF_OPTIONS(.slow = SLOW_NS));
    for (int number = 1; number <= 20; number++) {
        PROFILE_LABEL("route", "/cart");
        do_frame(number);
    }
    assert_frames_are_explained(stop_session(), "/cart");
}
END_TEST

static void run_pass(int number)
{
    PROFILE_SCOPE("frames.pb.gz", .slow = SLOW_NS);
    do_frame(number);
    if (number == 20)
        prof_flush();
}

/* The first ten are each written at once, so the numbers must carry on across writes. */
START_TEST(passes_of_a_repeated_scope_are_watched)
{
    for (int number = 1; number <= 20; number++)
        run_pass(number);
    assert_frames_are_explained(load_profile("frames.pb.gz"), "run_pass");
}
END_TEST

static void run_sparse_pass(int number)
{
    PROFILE_SCOPE("sparse.pb.gz", .slow = SLOW_NS, .hz = 2);
    do_frame(number);
    if (number == 20)
        prof_flush();
}

START_TEST(the_search_for_overdue_blocks_goes_on_between_passes)
{
    for (int number = 1; number <= 20; number++) {
        run_sparse_pass(number);
        nap_ns(number > 10 ? SLOW_NS : 0);
    }
    assert_frames_are_explained(load_profile("sparse.pb.gz"), "run_sparse_pass");
}
END_TEST

static uint64_t slow_passes(const prof_profile *profile)
{
    uint64_t count = 0;
    FOR_EACH_EVENT(event, profile) {
        count += event->kind == TIMELINE_PASS && event->is_slow;
    }
    return count;
}

static void run_slow_pass(void)
{
    PROFILE_SCOPE("whole.pb.gz", .slow = SLOW_NS);
    run_quick_zones(1);
    read_disk();
}

START_TEST(a_scope_around_other_blocks_is_slow_only_once_it_repeats)
{
    run_slow_pass();
    ck_assert_uint_eq(slow_passes(load_profile("whole.pb.gz")), 0);
    run_slow_pass();
    ck_assert_uint_eq(slow_passes(load_profile("whole.pb.gz")), 2);
    start_session(PROF_OPTIONS(.slow = SLOW_NS));
    read_disk();
    ck_assert_uint_eq(slow_passes(stop_session()), 1);
}
END_TEST

static atomic_bool should_stop;

static void *tick(void *unused)
{
    while (!should_stop) {
        PROFILE_ZONE("tick");
        nap_ns(NS_PER_MS);
    }
    return unused;
}

START_TEST(a_slow_block_and_the_other_threads_outlast_the_ring)
{
    start_session(PROF_OPTIONS(.slow = SLOW_NS, .timeline_memory = 512 << 10));
    pthread_t other = start_thread(tick, NULL);
    run_frames();
    should_stop = true;
    pthread_join(other, NULL);
    run_quick_zones(500000);
    const prof_profile *profile = stop_session();
    assert_frames_are_explained(profile, "frame");
    const struct timeline_event *block = explain(profile, "frame", 17).event;
    ck_assert_uint_eq(timeline_missing_ns(profile, (struct time_range){block->start_ns, event_end(block)}),
                      block->value);
    uint64_t ticks = 0;
    FOR_EACH_EVENT(event, profile) {
        ticks += is_named(profile, event, "tick") && event_end(event) > block->start_ns &&
                 event->start_ns < event_end(block);
    }
    ck_assert_uint_gt(ticks, 0);
}
END_TEST

START_TEST(each_period_has_its_own)
{
    start_periods(PROF_OPTIONS(.slow = SLOW_NS));
    for (int period = 0; period < 2; period++) {
        run_frames();
        const prof_profile *profile = cut_period();
        assert_frames_are_explained(profile, "frame");
        ck_assert_uint_eq(events_named(profile, "frame"), 20);
    }
    ck_assert_uint_eq(events_named(cut_period(), "frame"), 0);
    prof_discard();
}
END_TEST

static void *crowd(void *unused)
{
    while (!should_stop)
        COMPUTE_US(100);
    return unused;
}

START_TEST(queueing_for_a_cpu_is_named)
{
    start_session(PROF_OPTIONS(.slow = SLOW_NS));
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET((size_t)sched_getcpu(), &one);
    sched_setaffinity(0, sizeof one, &one);
    pthread_t others[] = {start_thread(crowd, NULL), start_thread(crowd, NULL)};
    {
        PROFILE_ZONE("crowded");
        rebuild();
    }
    should_stop = true;
    pthread_join(others[0], NULL);
    pthread_join(others[1], NULL);
    const prof_profile *profile = stop_session();
    struct slow_block block = explain(profile, "crowded", 1);
    assert_within(extra_ns(profile, block, "rebuild", STATE_QUEUED), block.event->value - 3 * SLOW_NS, 40);
}
END_TEST

static KEPT void *stutter_without_signals(void *unused)
{
    sigset_t all;
    sigfillset(&all);
    syscall(SYS_rt_sigprocmask, SIG_BLOCK, &all, NULL, sizeof(uint64_t));
    for (uint64_t until = thread_cpu_ns() + 150 * NS_PER_MS; thread_cpu_ns() < until;)
        update();
    PROFILE_ZONE("masked");
    rebuild();
    return unused;
}

START_TEST(a_thread_that_blocks_every_signal_is_explained_from_its_ring)
{
    skip_if(prof_start(&PROF_OPTIONS(.engine = PROF_ENGINE_PERF)) != PROF_OK, NO_PERF_EVENTS);
    prof_discard();
    write_file("app.conf", "[prof]\nenable = true\nslow = 20ms\noutput = app.pb.gz\n");
    ck_assert_int_eq(prof_app_start("app.conf"), PROF_OK);
    pthread_join(start_thread(stutter_without_signals, NULL), NULL);
    ck_assert_int_eq(prof_app_stop(), PROF_OK);
    const prof_profile *profile = load_profile("app.pb.gz");
    ck_assert_uint_gt(extra_ns(profile, explain(profile, "masked", 1), "rebuild", STATE_RUNNING), SLOW_NS);
}
END_TEST

void add_slow_tests(Suite *suite)
{
    TCase *tests = add_case(suite, "slow");
    tcase_add_loop_test(tests, overdue_threads_are_sampled_densely, 0, 2);
    tcase_add_test(tests, the_rate_falls_again_and_the_totals_stay_right);
    tcase_add_test(tests, labels_are_watched);
    tcase_add_test(tests, passes_of_a_repeated_scope_are_watched);
    tcase_add_test(tests, the_search_for_overdue_blocks_goes_on_between_passes);
    tcase_add_test(tests, a_scope_around_other_blocks_is_slow_only_once_it_repeats);
    tcase_add_test(tests, a_slow_block_and_the_other_threads_outlast_the_ring);
    tcase_add_test(tests, each_period_has_its_own);
    tcase_add_test(tests, queueing_for_a_cpu_is_named);
    tcase_add_test(tests, a_thread_that_blocks_every_signal_is_explained_from_its_ring);
}
