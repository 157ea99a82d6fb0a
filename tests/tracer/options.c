/* mode, focus, threads and max_memory; and labels. */
#include <pthread.h>
#include <string.h>

#include "runtime/arena.h"
#include "traced.h"

static _Thread_local uint64_t worked_ns;

static KEPT void work(int us)
{
    worked_ns += CPU_NS_OF(COMPUTE_US(us));
}

static KEPT void tiny(void)
{
    COMPUTE_STEPS(1);
}

static KEPT void wanted(void)
{
    worked_ns = 0;
    tiny();
    work(40000);
}

static KEPT void wanted_and_others(void)
{
    work(20000);
    tiny();
    wanted();
    tiny();
}

START_TEST(auto_traces_a_scope_that_has_hooks)
{
    PROFILE_CALL(NULL, tiny(), .result = &profile);
    ck_assert_int_eq(profile->heading.mode, PROF_MODE_TRACE);
    ck_assert_uint_eq(calls_at("tiny"), 1);
}
END_TEST

static KEPT PROF_NO_TRACE void scope_without_hooks(void)
{
    PROFILE_CALL(NULL, tiny(), .result = &profile);
}

START_TEST(auto_samples_a_scope_that_has_none)
{
    scope_without_hooks();
    ck_assert_int_eq(profile->heading.mode, PROF_MODE_SAMPLE);
}
END_TEST

START_TEST(count_takes_calls_from_the_hooks_and_time_from_samples)
{
    TRACE(wanted_and_others(), .mode = PROF_MODE_COUNT);
    ck_assert_uint_eq(calls_at("wanted_and_others;tiny"), 2);
    ck_assert_uint_eq(calls_at("wanted_and_others;wanted;work"), 1);
    ck_assert_uint_gt(total_at("wanted;work", PROF_METRIC_SAMPLES), 0);
    ck_assert_double_eq_tol((double)time_at("wanted_and_others;wanted;work"), (double)worked_ns,
                            0.3 * (double)worked_ns);
}
END_TEST

START_TEST(focus_keeps_only_what_runs_under_it)
{
    TRACE(wanted_and_others(), .mode = _i, .focus = "wanted");
    ck_assert_uint_eq(sum_of(PROF_METRIC_TIME), time_at("wanted_and_others;wanted"));
    ck_assert_double_eq_tol((double)sum_of(PROF_METRIC_TIME), (double)worked_ns, 0.3 * (double)worked_ns);
    if (_i != PROF_MODE_SAMPLE)
        ck_assert_uint_eq(calls_at("tiny"), 1);
}
END_TEST

static void keep_message(prof_log_level level, const char *message, void *kept)
{
    (void)level;
    strncpy(kept, message, 255);
}

START_TEST(an_unknown_focus_is_reported)
{
    char message[256] = "";
    prof_set_logger(keep_message, message);
    TRACE(tiny(), .focus = "wnated");
    prof_set_logger(NULL, NULL);
    ck_assert_contains(message, "\"wnated\"");
    ck_assert(has_note("\"wnated\""));
    ck_assert_uint_eq(sum_of(PROF_METRIC_CALLS), 0);
}
END_TEST

static void odd(int levels);

static KEPT void even(int levels)
{
    if (levels > 0)
        even(levels - 1), odd(levels - 1);
}

static KEPT void odd(int levels)
{
    if (levels > 0)
        even(levels - 1), odd(levels - 1);
}

static KEPT void sprawl(void)
{
    even(14);
}

START_TEST(paths_outside_the_focus_leave_it_room)
{
    TRACE((sprawl(), wanted_and_others()), .focus = "wanted", .max_memory = 1 << 20);
    ck_assert_uint_eq(calls_at("wanted;tiny"), 1);
    assert_time(time_at("wanted;work"), worked_ns);
    ck_assert(!has_note("Raise max_memory"));
}
END_TEST

START_TEST(totals_under_the_focus_survive_an_overflow)
{
    TRACE((even(14), sprawl()), .focus = "sprawl", .max_memory = 1 << 20);
    ck_assert_uint_eq(calls_at("even"), 1 << 14);
    ck_assert_uint_eq(calls_at("odd"), (1 << 14) - 1);
    ck_assert(has_note("Raise max_memory"));
}
END_TEST

START_TEST(max_memory_holds)
{
    size_t used = 0;
    TRACE((even(16), used = arena_bytes_in_use()), .max_memory = 2 << 20, .latency = PROF_ON);
    ck_assert_uint_gt(used, 1 << 20);
    ck_assert_uint_le(used, 2 << 20);
    ck_assert_uint_eq(calls_at("even"), 1 << 16);
}
END_TEST

static KEPT size_t memory_after_calls(int count)
{
    for (int call = 0; call < count; call++)
        tiny();
    return arena_bytes_in_use();
}

START_TEST(memory_does_not_grow_with_calls)
{
    size_t few = 0, many = 0;
    TRACE(few = memory_after_calls(10));
    TRACE(many = memory_after_calls(1000000));
    ck_assert_uint_eq(many, few);
}
END_TEST

static KEPT void *other_thread(void *unused)
{
    tiny();
    return unused;
}

static KEPT void call_here_and_elsewhere(void)
{
    pthread_t thread;
    tiny();
    if (pthread_create(&thread, NULL, other_thread, NULL) == 0)
        pthread_join(thread, NULL);
}

START_TEST(threads_current_leaves_out_the_others)
{
    TRACE(call_here_and_elsewhere(), .mode = _i);
    ck_assert_uint_eq(calls_at("tiny"), 2);
    TRACE(call_here_and_elsewhere(), .mode = _i, .threads = PROF_THREADS_CURRENT);
    ck_assert_uint_eq(calls_at("tiny"), 1);
}
END_TEST

static uint64_t labelled_ns;

static KEPT void handle(const char *route, int calls)
{
    tiny();
    {
        PROFILE_LABEL("route", route);
        labelled_ns = CPU_NS_OF(COMPUTE_US(4000));
        for (int call = 0; call < calls; call++)
            tiny();
    }
    COMPUTE_US(4000);
    tiny();
}

static uint64_t labelled(const char *value, prof_metric metric)
{
    uint64_t sum = 0;
    for (size_t sample = 0; sample < profile->sample_count; sample++) {
        const struct context *context = &profile->contexts[profile->samples[sample].context];
        if (context->label_count == 1 && strcmp(context->labels[0].value, value) == 0)
            sum += value_of(sample, metric);
    }
    return sum;
}

START_TEST(labels_split_calls_and_time)
{
    TRACE((handle("cart", 9000), handle("pay", 7)), .mode = _i);
    ck_assert_uint_eq(labelled("cart", PROF_METRIC_CALLS), 9000);
    ck_assert_uint_eq(labelled("pay", PROF_METRIC_CALLS), 7);
    ck_assert_uint_eq(calls_at("handle;tiny"), 9011);
    if (_i == PROF_MODE_TRACE)
        assert_time(labelled("pay", PROF_METRIC_TIME), labelled_ns);
}
END_TEST

void add_option_tests(Suite *suite)
{
    TCase *tests = add_traced_case(suite, "options");
    tcase_add_test(tests, auto_traces_a_scope_that_has_hooks);
    tcase_add_test(tests, auto_samples_a_scope_that_has_none);
    tcase_add_test(tests, count_takes_calls_from_the_hooks_and_time_from_samples);
    tcase_add_loop_test(tests, focus_keeps_only_what_runs_under_it, PROF_MODE_SAMPLE, PROF_MODE_COUNT + 1);
    tcase_add_test(tests, an_unknown_focus_is_reported);
    tcase_add_test(tests, paths_outside_the_focus_leave_it_room);
    tcase_add_test(tests, totals_under_the_focus_survive_an_overflow);
    tcase_add_test(tests, max_memory_holds);
    tcase_add_test(tests, memory_does_not_grow_with_calls);
    tcase_add_loop_test(tests, threads_current_leaves_out_the_others, PROF_MODE_TRACE, PROF_MODE_COUNT + 1);
    tcase_add_loop_test(tests, labels_split_calls_and_time, PROF_MODE_TRACE, PROF_MODE_COUNT + 1);
}
