/* What is counted, and what a profile and a budget make of it. */
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "model/filter.h"
#include "model/merge.h"
#include "prof_test.h"
#include "tests/probes/entries.h"
#include "tests/probes/probes.h"
#include "tests/support/sessions.h"

#define THREADS 3

static volatile int touched;

KEPT static void counted(void)
{
    touched++;
}

KEPT static void never_called(void)
{
    touched += 2;
}

KEPT static void never_probed(void)
{
    touched += 3;
}

__attribute__((always_inline)) static inline void also_inlined(void)
{
    touched += 4;
}

KEPT static void *call_often(void *unused)
{
    for (int round = 0; round < CALLS; round++)
        counted();
    return unused;
}

static void assert_budget_refused(const prof_profile *profile, const char *function, const char *cause)
{
    ck_assert_int_eq(prof_budget_le(profile, function, PROF_METRIC_CALLS, CALLS), PROF_ERR_UNAVAILABLE);
    ck_assert_contains(prof_last_error(), cause);
}

static void *call_as_worker(void *unused)
{
    pthread_setname_np(pthread_self(), "worker");
    return call_often(unused);
}

START_TEST(calls_are_kept_by_caller_thread_and_label)
{
    start_session(PROF_OPTIONS(.probe = "counted", .metric = PROF_METRIC_CALLS, .latency = _i ? PROF_ON : PROF_OFF));
    pthread_t threads[THREADS];
    for (int index = 0; index < THREADS; index++)
        threads[index] = start_thread(call_as_worker, NULL);
    {
        PROFILE_LABEL("phase", "alone");
        counted();
    }
    for (int index = 0; index < THREADS; index++)
        pthread_join(threads[index], NULL);
    const prof_profile *profile = stop_probes();
    ck_assert_uint_eq(calls_of("counted"), THREADS * CALLS + 1);
    ck_assert_uint_eq(timed_calls_of("counted"), _i ? THREADS * CALLS + 1 : 0);
    ck_assert_uint_eq(COST(profile, CALLS, .thread = "worker"), (uint64_t)THREADS * CALLS);
    ck_assert_uint_eq(COST(profile, CALLS, .label = {"phase", "alone"}), 1);
    assert_written("folded", "call_often;counted 3000");
    assert_written("callgrind", "calls=3000 ");
    assert_written("text", "exact calls of 1 function");
}
END_TEST

START_TEST(a_function_may_be_counted_and_timed_in_turn)
{
    for (int round = _i; round < _i + 3; round++) {
        start_probes("counted", round % 2);
        call_often(NULL);
        stop_probes();
        ck_assert_uint_eq(calls_of("counted"), CALLS);
        ck_assert_uint_eq(timed_calls_of("counted"), round % 2 ? CALLS : 0);
    }
}
END_TEST

START_TEST(each_period_has_its_own_calls)
{
    start_periods(PROF_OPTIONS(.probe = "counted", .latency = PROF_ON));
    for (int period = 1; period <= 3; period++) {
        for (int round = 0; round < period; round++)
            pthread_join(start_thread(call_often, NULL), NULL);
        counted();
        ck_assert_uint_eq(COST(cut_period(), CALLS, .function = "counted"), (uint64_t)period * CALLS + 1);
    }
}
END_TEST

START_TEST(a_scope_that_repeats_adds_up_its_passes)
{
    pid_t child = fork(); /* the last passes are written at the exit */
    for (int pass = 0; child == 0 && pass < 30; pass++) {
        counted();
        PROFILE_SCOPE("passes.pb.gz", .probe = "counted");
        counted();
    }
    if (child == 0)
        exit(0);
    assert_child_succeeds(child);
    ck_assert_uint_eq(COST(load_profile("passes.pb.gz"), CALLS, .function = "counted"), 30);
}
END_TEST

START_TEST(calls_stay_exact_when_memory_runs_out)
{
    start_session(PROF_OPTIONS(.probe = "counted", .max_memory = 64 << 10));
    for (int value = 0; value < 900; value++) {
        char text[16];
        snprintf(text, sizeof text, "%d", value);
        PROFILE_LABEL("value", text);
        counted();
    }
    const prof_profile *profile = stop_probes();
    ck_assert_uint_eq(calls_of("counted"), 900);
    ck_assert_uint_gt(COST(profile, CALLS, .function = OVERFLOW_NAME), 0);
    assert_written("text", "max_memory");
}
END_TEST

START_TEST(a_name_that_matches_nothing_is_explained)
{
    start_probes("countde, counted, libabsent.so:*", false);
    stop_probes();
    assert_written("text", "did you mean \"counted\"");
    assert_written("text", "\"libabsent.so:*\" matches no function");
}
END_TEST

START_TEST(the_c_library_can_be_probed)
{
    start_probes("getppid", _i);
    for (int round = 0; round < CALLS; round++)
        touched = getppid();
    stop_probes();
    ck_assert_uint_eq(calls_of("getppid"), CALLS);
}
END_TEST

static void call_counted(void)
{
    counted();
}

/* The second round puts another library at the first one's address, and the third the first again. */
START_TEST(a_library_that_is_loaded_later_is_probed_before_its_constructors)
{
    start_probes("libprobed.so:*, plugin_triple, counted", _i);
    for (int round = 0; round < 3; round++) {
        void *library = dlopen(round == 1 ? OTHER_PLUGIN : PLUGIN, RTLD_NOW);
        ck_assert_ptr_nonnull(library);
        ck_assert_int_eq(((int (*)(int))dlsym(library, "plugin_triple"))(2), 6);
        ((void (*)(void (*)(void)))dlsym(library, "plugin_call"))(counted);
        dlclose(library);
    }
    call_counted();
    const prof_profile *profile = stop_probes();
    ck_assert_uint_eq(calls_of("plugin_triple"), 6);
    ck_assert_uint_eq(calls_of("plugin_call"), 2);
    uint64_t from_other = 0;
    for (size_t index = 1; index < profile->sample_count; index++) {
        uint32_t caller = node_function(profile, profile->nodes[profile->samples[index].node].parent);
        from_other += strcmp(profile->functions[caller].name, "plugin_call") == 0 &&
                      strstr(profile->modules[profile->functions[caller].module].path, "libunprobed");
    }
    ck_assert_uint_eq(from_other, 1);
}
END_TEST

/* The pattern matches aliases of _dl_catch_exception, where glibc's debug file is installed. */
START_TEST(a_probe_on_the_loaders_hook_hides_no_library)
{
    start_probes("plugin_triple,libc.so:*dl_catch*", _i);
    ck_assert(dlopen(PLUGIN, RTLD_NOW) && dlopen(OTHER_PLUGIN, RTLD_NOW));
    stop_probes();
    ck_assert_uint_eq(calls_of(NULL), 2);
}
END_TEST

KEPT void plain_name(void);
KEPT void plain_name(void)
{
    counted();
}
void _dl_other_name(void) __attribute__((alias("plain_name"))); /* NOLINT: the loader's prefix is the point */

START_TEST(a_function_that_is_left_out_is_left_out_under_every_name)
{
    start_probes("plain_name,counted", false);
    plain_name();
    stop_probes();
    ck_assert_uint_eq(calls_of(NULL), 1);
}
END_TEST

START_TEST(a_budget_trusts_only_whole_counts)
{
    void (*volatile whole_copy)(void) = also_inlined, (*volatile unused)(void) = never_called;
    start_probes("counted,also_inlined,never_called,refused_loop", false);
    counted();
    counted();
    also_inlined();
    whole_copy();
    never_probed();
    refused_loop(unused != NULL);
    const prof_profile *profile = stop_probes();
    ck_assert_msg(prof_budget_le(profile, "counted", PROF_METRIC_CALLS, 2) == PROF_OK, "%s", prof_last_error());
    ck_assert_int_eq(prof_budget_le(profile, "counted", PROF_METRIC_CALLS, 1), PROF_ERR_OVER_BUDGET);
    ck_assert_msg(prof_budget_le(profile, "never_called", PROF_METRIC_CALLS, 0) == PROF_OK, "%s", prof_last_error());
    assert_budget_refused(profile, "also_inlined", "inlined copies, whose calls no probe sees; mark it");
    assert_budget_refused(profile, "never_probed", "no probe");
    assert_budget_refused(profile, "refused_loop", "a loop jumps to its entry");
    assert_budget_refused(profile, NULL, "name one");
}
END_TEST

static void assert_knows_its_probes(const prof_profile *profile)
{
    uint64_t calls;
    ck_assert_int_eq(prof_profile_total(profile, "never_called", PROF_METRIC_CALLS, &calls), PROF_OK);
    ck_assert_uint_eq(calls, 0);
    ck_assert_int_eq(prof_profile_total(profile, "call_often", PROF_METRIC_CALLS, &calls), PROF_ERR_UNAVAILABLE);
    ck_assert_int_eq(prof_profile_total(profile, "refused_loop", PROF_METRIC_CALLS, &calls), PROF_ERR_UNAVAILABLE);
    ck_assert_contains(prof_last_error(), "a loop jumps to its entry");
}

START_TEST(a_profile_knows_what_was_counted_when_stored_merged_or_filtered)
{
    start_probes("counted,never_called,refused_loop", false);
    call_often(NULL);
    const prof_profile *profile = stop_probes();
    assert_knows_its_probes(profile);
    ck_assert_int_eq(prof_profile_write(profile, "stored.pb.gz", NULL), PROF_OK);
    assert_knows_its_probes(load_profile("stored.pb.gz"));
    prof_profile *sum = profile_create(), *part;
    ck_assert(profile_merge(sum, profile) == PROF_OK && profile_merge(sum, profile) == PROF_OK);
    assert_knows_its_probes(sum);
    ck_assert_uint_eq(sum->probe_count, 3);
    ck_assert_int_eq(profile_filter(sum, &(struct filter){.focus = "call_often"}, &part), PROF_OK);
    assert_knows_its_probes(part);
    prof_profile_free(sum);
    prof_profile_free(part);
}
END_TEST

START_TEST(what_would_spoil_the_counts_is_refused)
{
    prof_profile *profile;
    prof_options options[] = {
        PROF_OPTIONS(.result = &profile, .probe = "counted", .mode = PROF_MODE_COUNT),
        PROF_OPTIONS(.result = &profile, .probe = "counted", .focus = "counted"),
        PROF_OPTIONS(.result = &profile, .probe = "counted", .collect = PROF_COLLECT_INSTRUCTIONS)};
    ck_assert_int_eq(prof_start(&options[_i]), PROF_ERR_INVALID);
}
END_TEST

START_TEST(errors_name_probe_as_a_cure)
{
    prof_profile *profile;
    prof_options options = PROF_OPTIONS(.result = &profile, .mode = _i ? PROF_MODE_TRACE : PROF_MODE_COUNT);
    ck_assert_int_eq(prof_start(&options), PROF_ERR_UNAVAILABLE);
    ck_assert_contains(prof_last_error(), "probe=");
    start_session(PROF_OPTIONS(.mode = PROF_MODE_SAMPLE));
    assert_budget_refused(stop_session(), "counted", "probe=");
}
END_TEST

KEPT static void sleeps(unsigned us)
{
    usleep(us);
}

START_TEST(calls_are_spans_and_slow_ones_are_explained)
{
    start_session(PROF_OPTIONS(.probe = "sleeps,counted", .slow = 100000000));
    call_often(NULL);
    uint64_t began = wall_ns();
    sleeps(150000);
    uint64_t took = wall_ns() - began;
    const prof_profile *profile = stop_probes();
    size_t spans = 0, slow = 0;
    for (size_t index = 0; index < profile->timeline.event_count; index++) {
        const struct timeline_event *event = &profile->timeline.events[index];
        if (event->kind != TIMELINE_CALL)
            continue;
        spans++;
        if (strcmp(profile->functions[node_function(profile, event->subject)].name, "sleeps") == 0) {
            slow += event->is_slow && event->detail == 1;
            ck_assert(event->value > 148000000 && event->value < took + took / 100);
        }
    }
    ck_assert_uint_eq(spans, CALLS + 1);
    ck_assert_uint_eq(slow, 1);
    assert_written("text", "Slow blocks");
}
END_TEST

void add_count_tests(TCase *tests)
{
    tcase_add_loop_test(tests, calls_are_kept_by_caller_thread_and_label, 0, 2);
    tcase_add_loop_test(tests, a_function_may_be_counted_and_timed_in_turn, 0, 2);
    tcase_add_test(tests, each_period_has_its_own_calls);
    tcase_add_test(tests, a_scope_that_repeats_adds_up_its_passes);
    tcase_add_test(tests, calls_stay_exact_when_memory_runs_out);
    tcase_add_test(tests, a_name_that_matches_nothing_is_explained);
    tcase_add_loop_test(tests, the_c_library_can_be_probed, 0, 2);
    tcase_add_loop_test(tests, a_library_that_is_loaded_later_is_probed_before_its_constructors, 0, 2);
    tcase_add_loop_test(tests, a_probe_on_the_loaders_hook_hides_no_library, 0, 2);
    tcase_add_test(tests, a_function_that_is_left_out_is_left_out_under_every_name);
    tcase_add_test(tests, a_budget_trusts_only_whole_counts);
    tcase_add_test(tests, a_profile_knows_what_was_counted_when_stored_merged_or_filtered);
    tcase_add_loop_test(tests, what_would_spoil_the_counts_is_refused, 0, 3);
    tcase_add_loop_test(tests, errors_name_probe_as_a_cure, 0, 2);
    tcase_add_test(tests, calls_are_spans_and_slow_ones_are_explained);
}
