/* PROFILE_ZONE. Loop tests run without a timeline, and then with one. */
#include <dlfcn.h>
#include <errno.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/time.h>

#include "model/durations.h"
#include "tests/timeline/suite.h"

#define TIMELINE(is_on) .timeline = (is_on) ? PROF_ON : PROF_OFF

static void assert_zones(const prof_profile *profile, const char *name, uint64_t count)
{
    ck_assert_uint_eq(blocks_named(profile, name), count);
    ck_assert_uint_eq(events_named(profile, name), profile->timeline.is_recorded ? count : 0);
}

static void nap_in_zone(uint64_t ns)
{
    PROFILE_ZONE("nap");
    nap_ns(ns);
}

START_TEST(each_name_gets_its_count_total_and_percentiles)
{
    start_session(PROF_OPTIONS(TIMELINE(_i)));
    uint64_t began = wall_ns();
    {
        PROFILE_ZONE("outer");
        for (int nap = 1; nap <= 9; nap++)
            nap_in_zone(nap == 5 ? 30 * NS_PER_MS : NS_PER_MS);
        run_quick_zones(1000);
        PROFILE_ZONE("quick"); /* the same name in another place */
    }
    uint64_t truth = wall_ns() - began;
    const prof_profile *profile = stop_session();
    assert_zones(profile, "outer", 1);
    assert_zones(profile, "nap", 9);
    assert_zones(profile, "quick", 1001);
    const struct durations *naps = durations_named(profile, "nap"), *outer = durations_named(profile, "outer");
    ck_assert(naps->total_ns >= 38 * NS_PER_MS && naps->total_ns <= outer->total_ns);
    ck_assert_uint_le(outer->total_ns, truth + truth / 100);
    ck_assert_uint_ge(naps->max_ns, 30 * NS_PER_MS);
    ck_assert_uint_ge(durations_percentile(naps, 50), NS_PER_MS * 9 / 10);
    ck_assert_uint_lt(durations_percentile(naps, 50), naps->max_ns);
}
END_TEST

START_TEST(zones_start_no_session_and_count_only_inside_one)
{
    errno = EDOM;
    PROFILE_ZONE("before");
    run_quick_zones(1);
    bool was_running = prof_is_running();
    start_session(PROF_OPTIONS(TIMELINE(_i), .collect = PROF_COLLECT_HEAP, .heap_interval = 1));
    run_quick_zones(2);
    prof_pause();
    run_quick_zones(4);
    prof_resume();
    run_quick_zones(8);
    int error = errno;
    PROFILE_ZONE("outlasts");
    const prof_profile *profile = stop_session();
    ck_assert(!was_running && error == EDOM);
    assert_zones(profile, "quick", 10);
    ck_assert_uint_eq(COST(profile, ALLOC_COUNT, EVERYTHING), 0);
}
END_TEST

static void *run_zones(void *count)
{
    run_quick_zones((uintptr_t)count);
    return NULL;
}

START_TEST(threads_that_come_and_go_all_count)
{
    start_session(PROF_OPTIONS(TIMELINE(_i)));
    for (int round = 0; round < 20; round++) {
        pthread_t threads[] = {start_thread(run_zones, (void *)300), start_thread(run_zones, (void *)200)};
        pthread_join(threads[0], NULL);
        pthread_join(threads[1], NULL);
    }
    const prof_profile *profile = stop_session();
    assert_zones(profile, "quick", 10000);
    uint32_t *threads = timeline_threads(profile), *counts = calloc(profile->context_count, sizeof *counts);
    FOR_EACH_EVENT(event, profile) {
        counts[threads[event->context]] += is_named(profile, event, "quick");
    }
    for (size_t thread = 0; thread < profile->context_count; thread++)
        ck_assert(counts[thread] == 0 || counts[thread] == 200 || counts[thread] == 300);
    free(threads);
    free(counts);
}
END_TEST

START_TEST(threads_current_leaves_the_others_out)
{
    start_session(PROF_OPTIONS(TIMELINE(_i), .threads = PROF_THREADS_CURRENT));
    pthread_join(start_thread(run_zones, (void *)100), NULL);
    run_quick_zones(7);
    assert_zones(stop_session(), "quick", 7);
}
END_TEST

static atomic_bool should_stop;

static void *run_blocks_until_stopped(void *count)
{
    for (; !should_stop; ++*(uint64_t *)count) {
        PROFILE_LABEL("kind", "labelled");
        PROFILE_ZONE("step");
        COMPUTE_US(5);
    }
    return NULL;
}

START_TEST(periods_and_flushes_lose_and_double_nothing)
{
    start_periods(PROF_OPTIONS(TIMELINE(_i), .output = "flushed.pb.gz"));
    uint64_t truths[2] = {0}, zones = 0, events = 0, labels = 0;
    pthread_t threads[] = {start_thread(run_blocks_until_stopped, &truths[0]),
                           start_thread(run_blocks_until_stopped, &truths[1])};
    for (int period = 0; period <= 8; period++) {
        nap_ns(2 * NS_PER_MS);
        ck_assert(period % 4 || prof_flush() == PROF_OK);
        should_stop = period == 8;
        for (int index = 0; should_stop && index < 2; index++)
            pthread_join(threads[index], NULL);
        const prof_profile *profile = cut_period();
        zones += blocks_named(profile, "step");
        events += events_named(profile, "step");
        labels += events_named(profile, "labelled");
    }
    prof_discard();
    ck_assert_uint_eq(zones, truths[0] + truths[1]);
    ck_assert_uint_eq(events, _i ? zones : 0);
    ck_assert_uint_eq(labels, events);
}
END_TEST

#define NAMES 600

/* As the macro would, with more names than anyone would type. */
static void run_many_names(void)
{
    static char names[NAMES][8];
    for (int index = 0; index < 2 * NAMES; index++) {
        snprintf(names[index % NAMES], sizeof *names, "z%d", index % NAMES);
        prof_zone_end_(names[index % NAMES], prof_zone_begin_());
    }
}

START_TEST(many_names_stay_apart)
{
    start_session(PROF_OPTIONS(TIMELINE(_i)));
    run_many_names();
    const prof_profile *profile = stop_session();
    assert_zones(profile, "z0", 2);
    assert_zones(profile, "z599", 2);
    ck_assert_uint_eq(profile->durations_count, NAMES + (unsigned)_i); /* and the pass */
}
END_TEST

START_TEST(past_max_memory_the_profile_says_that_zones_are_missing)
{
    start_session(PROF_OPTIONS(.max_memory = 4096));
    run_many_names();
    const prof_profile *profile = stop_session();
    assert_zones(profile, "z0", 2);
    ck_assert(has_note(profile, "Some zones are missing"));
}
END_TEST

START_TEST(a_name_outlasts_its_library_and_is_not_given_to_the_next)
{
    static const char *const plugins[] = {PLUGIN_FOLDER "/libzone-one.so", PLUGIN_FOLDER "/libzone-two.so"};
    start_session(PROF_OPTIONS(TIMELINE(_i)));
    for (int load = 0; load < 5; load++) {
        void *plugin = dlopen(plugins[load % 2], RTLD_NOW);
        ck_assert_msg(plugin, "%s", dlerror());
        ((void (*)(void))dlsym(plugin, "enter_zone"))();
        dlclose(plugin);
    }
    const prof_profile *profile = stop_session();
    assert_zones(profile, "one", 3);
    assert_zones(profile, "two", 2);
}
END_TEST

START_TEST(a_child_counts_only_its_own)
{
    start_session(PROF_OPTIONS(TIMELINE(_i)));
    run_quick_zones(5);
    pid_t child;
    {
        PROFILE_ZONE("forks");
        child = fork();
    }
    if (child == 0) {
        start_session(PROF_OPTIONS(TIMELINE(_i)));
        run_quick_zones(3);
        _exit(blocks_named(stop_session(), "quick") != 3);
    }
    assert_child_succeeds(child);
    assert_zones(stop_session(), "quick", 5);
}
END_TEST

#define INTERRUPTIONS 200

static sigjmp_buf escape;
static volatile sig_atomic_t interruptions;

static void interrupt(int number)
{
    (void)number;
    {
        PROFILE_ZONE("handler");
    }
    if (++interruptions == INTERRUPTIONS)
        setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    if (interruptions % 2 == 0)
        siglongjmp(escape, 1);
}

START_TEST(handlers_that_run_zones_and_jump_out_of_them_do_no_harm)
{
    start_session(PROF_OPTIONS(TIMELINE(_i), .timeline_memory = 1 << 20, .collect = PROF_COLLECT_LOCKS));
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = interrupt}, NULL);
    if (!sigsetjmp(escape, 1))
        setitimer(ITIMER_REAL, &(struct itimerval){{0, 300}, {0, 300}}, NULL);
    while (interruptions < INTERRUPTIONS)
        run_quick_zones(100);
    signal(SIGALRM, SIG_IGN);
    for (int zone = 0; zone < 10; zone++)
        nap_in_zone(1);
    const prof_profile *profile = stop_session();
    assert_zones(profile, "nap", 10);
    ck_assert(blocks_named(profile, "handler") == (uint64_t)interruptions || has_note(profile, "signal handlers"));
}
END_TEST

void add_zone_tests(Suite *suite)
{
    TCase *tests = add_case(suite, "zones");
    tcase_add_loop_test(tests, each_name_gets_its_count_total_and_percentiles, 0, 2);
    tcase_add_loop_test(tests, zones_start_no_session_and_count_only_inside_one, 0, 2);
    tcase_add_loop_test(tests, threads_that_come_and_go_all_count, 0, 2);
    tcase_add_loop_test(tests, threads_current_leaves_the_others_out, 0, 2);
    tcase_add_loop_test(tests, periods_and_flushes_lose_and_double_nothing, 0, 2);
    tcase_add_loop_test(tests, many_names_stay_apart, 0, 2);
    tcase_add_test(tests, past_max_memory_the_profile_says_that_zones_are_missing);
    tcase_add_loop_test(tests, a_name_outlasts_its_library_and_is_not_given_to_the_next, 0, 2);
    tcase_add_loop_test(tests, a_child_counts_only_its_own, 0, 2);
    tcase_add_loop_test(tests, handlers_that_run_zones_and_jump_out_of_them_do_no_harm, 0, 2);
}
