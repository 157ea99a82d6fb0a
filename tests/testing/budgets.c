/* Budgets on real sessions. It runs with Check linked statically, and again with Check as a shared library. */
#include <errno.h>
#include <math.h>
#include <pthread.h>
#include <stdlib.h>

#include "tests/support/work.h"
#include "tests/testing/subjects/subjects.h"
#include "tests/testing/verdicts.h"

#define EXACT_HEAP .collect = PROF_COLLECT_HEAP, .heap_interval = 1
#define RECORD(expression, ...) PROFILE_CALL(NULL, expression, .result = &profile, __VA_ARGS__)

static prof_profile *profile;

static const prof_mode counting_modes[] = {PROF_MODE_COUNT, PROF_MODE_TRACE};

START_TEST(calls_hold_up_to_the_limit_and_no_further)
{
    RECORD(call_leaf(1234), .mode = counting_modes[_i]);
    ck_assert_prof_le(profile, "leaf", PROF_METRIC_CALLS, 1234);
    ck_assert_prof_le(profile, "counted.c:small", PROF_METRIC_CALLS, 1234);
    ck_assert_prof_le(profile, "call_leaf", PROF_METRIC_CALLS, 1);
    ck_assert_prof_le(profile, NULL, PROF_METRIC_CALLS, 2469);
    assert_over(prof_budget_le(profile, NULL, PROF_METRIC_CALLS, 2468), "of the whole profile");
    assert_over(prof_budget_le(profile, "small", PROF_METRIC_CALLS, 1233), "is 1,234");
    assert_over(prof_budget_le(profile, "leaf", PROF_METRIC_CALLS, 1233),
                "Over budget: calls of leaf must be at most 1,233, and is 1,234\n       1,234  leaf < call_leaf < ");
}
END_TEST

START_TEST(a_function_with_hooks_that_never_ran_has_no_calls)
{
    RECORD(call_leaf(1), .mode = counting_modes[_i]);
    ck_assert_prof_le(profile, "never_called", PROF_METRIC_CALLS, 0);
    ck_assert_prof_le(profile, "counted.c:never_called", PROF_METRIC_CALLS, 0);
    ck_assert_prof_le(profile, "small_and_never_called", PROF_METRIC_CALLS, 0);
}
END_TEST

START_TEST(calls_without_hooks_are_refused)
{
    RECORD((call_leaf(1), exempt(), heavy(30), allocate(1, 1)), .mode = counting_modes[_i]);
    const char *names[] = {"heavy", "exempt", "make_block", "allocate_nothing", "qsort"};
    for (size_t index = 0; index < sizeof names / sizeof *names; index++)
        assert_refused(prof_budget_le(profile, names[index], PROF_METRIC_CALLS, 100), "is not instrumented");
    if (counting_modes[_i] == PROF_MODE_TRACE)
        assert_refused(prof_budget_le(profile, "heavy", PROF_METRIC_TIME, 1000), "is not instrumented");
    prof_profile_free(profile);
    RECORD(allocate(1, 1), .mode = counting_modes[_i]);
    assert_refused(prof_budget_le(profile, NULL, PROF_METRIC_CALLS, 100), "No instrumented function was called");
}
END_TEST

START_TEST(a_function_with_hooks_in_only_some_files_is_refused)
{
    RECORD((counted_use_header(), plain_use_header()), .mode = counting_modes[_i]);
    assert_refused(prof_budget_le(profile, "inlined_from_header", PROF_METRIC_CALLS, 1), "a copy without hooks");
    assert_refused(prof_budget_le(profile, "called_from_header", PROF_METRIC_CALLS, 1), "a copy without hooks");
    assert_over(prof_budget_le(profile, "called_from_header", PROF_METRIC_CALLS, 0), "and is 1\n");
}
END_TEST

START_TEST(a_bad_request_is_refused)
{
    assert_invalid(prof_budget_le(NULL, "leaf", PROF_METRIC_CALLS, 1), "The profile is NULL");
    RECORD(call_leaf(1), .mode = PROF_MODE_COUNT);
    assert_invalid(prof_budget_le(profile, "call_laef", PROF_METRIC_CALLS, 1), "did you mean \"call_leaf\"");
    assert_invalid(prof_budget_le(profile, "qqqqqq", PROF_METRIC_CALLS, 1), "No function named \"qqqqqq\"");
    assert_invalid(prof_budget_le(profile, "plain.c:leaf", PROF_METRIC_CALLS, 1), "No function named");
    assert_invalid(prof_budget_le(profile, "", PROF_METRIC_CALLS, 1), "No function named");
    assert_invalid(prof_budget_le(profile, "leaf", 0, 1), "is not a metric");
    assert_invalid(prof_budget_le(profile, "leaf", PROF_METRIC_CALLS, (uint64_t)-1), "negative");
    assert_invalid(prof_budget_le(profile, "leaf", PROF_METRIC_SAMPLES, 9), "depends on the rate");
    assert_invalid(prof_budget_percent_le(profile, NULL, PROF_METRIC_CALLS, 50), "needs a function");
    const double percents[] = {100, -1, NAN, INFINITY};
    for (size_t index = 0; index < sizeof percents / sizeof *percents; index++)
        assert_invalid(prof_budget_percent_le(profile, "leaf", PROF_METRIC_CALLS, percents[index]), "less than 100");
    assert_refused(prof_budget_le(profile, NULL, PROF_METRIC_ALLOC_COUNT, 0), "it needs collect=heap");
}
END_TEST

START_TEST(calls_stay_right_past_max_memory_or_are_refused)
{
    const uint64_t calls = (1 << 17) - 1;
    RECORD(recurse(16), .mode = PROF_MODE_TRACE, .max_memory = 1 << 20);
    assert_over(prof_budget_le(profile, "leaf", PROF_METRIC_CALLS, calls - 1), "[overflow]");
    ck_assert_prof_le(profile, "leaf", PROF_METRIC_CALLS, calls);
    uint64_t seen;
    ck_assert_int_eq(prof_profile_total(profile, "turn", PROF_METRIC_TIME, &seen), PROF_OK);
    assert_refused(prof_budget_le(profile, "turn", PROF_METRIC_TIME, seen), "max_memory");
}
END_TEST

START_TEST(allocations_are_held_to_the_block_and_the_byte)
{
    RECORD((allocate(7, 100), allocate_nothing()), EXACT_HEAP);
    ck_assert_prof_no_leaks(profile);
    ck_assert_prof_le(profile, "allocate", PROF_METRIC_ALLOC_COUNT, 7);
    ck_assert_prof_le(profile, "allocate_nothing", PROF_METRIC_ALLOC_COUNT, 0);
    assert_over(prof_budget_le(profile, "make_block", PROF_METRIC_ALLOC_BYTES, 699), "at most 699, and is 700");
    assert_over(prof_budget_le(profile, NULL, PROF_METRIC_ALLOC_COUNT, 0), "7  make_block (plain.c:");
    assert_invalid(prof_budget_le(profile, "alocate_nothing", PROF_METRIC_ALLOC_COUNT, 100), "No function named");
    assert_invalid(prof_budget_le(profile, "malloc", PROF_METRIC_ALLOC_COUNT, 0), "not to the allocator");
}
END_TEST

START_TEST(a_leak_is_shown_where_it_was_allocated)
{
    RECORD((allocate(5, 8), leak(4321)), EXACT_HEAP);
    assert_over(prof_budget_le(profile, NULL, PROF_METRIC_LIVE_BYTES, 0), "4,321\n    4.22 KiB  leak (plain.c:");
    ck_assert_prof_le(profile, "allocate", PROF_METRIC_LIVE_COUNT, 0);
    free(kept_block);
}
END_TEST

START_TEST(checks_own_allocations_are_left_out)
{
    {
        PROFILE_SCOPE(NULL, .result = &profile, EXACT_HEAP);
        for (int round = 0; round < 10; round++) {
            ck_assert_int_eq(round, round);
            mark_point();
        }
        allocate(_i, 8);
    }
    uint64_t recorded;
    ck_assert(prof_profile_total(profile, NULL, PROF_METRIC_ALLOC_COUNT, &recorded) == PROF_OK && recorded >= 20);
    ck_assert_prof_no_leaks(profile);
    if (_i == 0)
        ck_assert_prof_no_allocs(profile);
    else
        assert_over(prof_budget_le(profile, NULL, PROF_METRIC_ALLOC_COUNT, 0), "and is 1\n");
}
END_TEST

START_TEST(a_sampled_heap_is_refused)
{
    RECORD(allocate(1, 8), .collect = PROF_COLLECT_HEAP);
    assert_refused(prof_budget_le(profile, NULL, PROF_METRIC_ALLOC_COUNT, 0), "set heap_interval=1");
    assert_refused(prof_budget_le(profile, NULL, PROF_METRIC_LIVE_BYTES, 0), "set heap_interval=1");
}
END_TEST

START_TEST(a_function_that_no_stack_can_show_is_refused)
{
    RECORD((free(allocate_last(8)), hand_over(), bare_caller()), EXACT_HEAP);
    assert_refused(prof_budget_le(profile, "allocate_last", PROF_METRIC_ALLOC_COUNT, 0), "tail call");
    assert_refused(prof_budget_le(profile, "hand_over", PROF_METRIC_ALLOC_COUNT, 0), "tail call");
    assert_refused(prof_budget_le(profile, "bare_inlined", PROF_METRIC_ALLOC_COUNT, 0), "build with -g");
    /* No part can be over a limit that the whole is within. */
    ck_assert_prof_le(profile, "hand_over", PROF_METRIC_ALLOC_COUNT, 5);
}
END_TEST

static void ignore_message(prof_log_level level, const char *message, void *context)
{
    (void)level, (void)message, (void)context;
}

START_TEST(a_focus_that_could_not_be_seen_is_refused)
{
    prof_set_logger(ignore_message, NULL);
    RECORD(allocate(1, 8), EXACT_HEAP, .focus = "alocate");
    assert_invalid(prof_budget_le(profile, NULL, PROF_METRIC_ALLOC_COUNT, 0), "\"alocate\" left the profile empty");
    prof_profile_free(profile);
    RECORD((allocate(1, 8), allocate_nothing()), EXACT_HEAP, .focus = "allocate_nothing");
    ck_assert_prof_no_allocs(profile);
}
END_TEST

START_TEST(a_share_of_sampled_time)
{
    RECORD((heavy(800), light(200)), .mode = PROF_MODE_SAMPLE);
    ck_assert_prof_percent_le(profile, "light", PROF_METRIC_TIME, 45);
    assert_over(prof_budget_percent_le(profile, "heavy", PROF_METRIC_TIME, 30), "at most 30%, and is ");
    ck_assert_contains(prof_last_error(), "(99% interval: ");
    ck_assert_contains(prof_last_error(), "  heavy < ");
    assert_over(prof_budget_le(profile, "heavy", PROF_METRIC_TIME, 1000000), "at most 1.00 ms");
    assert_refused(prof_budget_le(profile, "heavy", PROF_METRIC_CALLS, 1), "was not collected");
}
END_TEST

START_TEST(a_brief_session_has_too_few_samples_but_knows_its_total)
{
    uint64_t spent;
    RECORD(spent = CPU_NS_OF(heavy(20)), .mode = PROF_MODE_SAMPLE, .hz = 100);
    assert_refused(prof_budget_percent_le(profile, "light", PROF_METRIC_TIME, 30), "too few samples");
    assert_over(prof_budget_le(profile, NULL, PROF_METRIC_TIME, spent / 4), "of the whole profile");
    ck_assert_prof_le(profile, NULL, PROF_METRIC_TIME, spent * 4);
}
END_TEST

START_TEST(traced_time_needs_no_samples)
{
    RECORD((counted_work(20), call_leaf(1)), .mode = PROF_MODE_TRACE);
    ck_assert_prof_percent_le(profile, "call_leaf", PROF_METRIC_TIME, 50);
    ck_assert_prof_le(profile, "never_called", PROF_METRIC_TIME, 0);
    assert_over(prof_budget_percent_le(profile, "counted_work", PROF_METRIC_TIME, 50), "  counted_work < ");
}
END_TEST

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

KEPT static void wait_in_vain(void)
{
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += deadline.tv_nsec >= 950000000;
    deadline.tv_nsec = (deadline.tv_nsec + 50000000) % 1000000000;
    pthread_mutex_lock(&mutex);
    pthread_mutex_timedlock(&mutex, &deadline);
    pthread_mutex_unlock(&mutex);
}

START_TEST(waits_for_locks_have_budgets_too)
{
    RECORD(wait_in_vain(), .collect = PROF_COLLECT_LOCKS);
    ck_assert_prof_le(profile, "wait_in_vain", PROF_METRIC_LOCK_COUNT, 1);
    assert_over(prof_budget_le(profile, "wait_in_vain", PROF_METRIC_LOCK_COUNT, 0), "and is 1\n");
    assert_over(prof_budget_le(profile, NULL, PROF_METRIC_LOCK_WAIT, 1000), "wait_in_vain");
}
END_TEST

START_TEST(a_budget_keeps_errno_and_stays_out_of_a_running_session)
{
    prof_profile *outer;
    RECORD(call_leaf(2), .mode = PROF_MODE_COUNT);
    errno = EDOM;
    prof_status status =
        PROFILE_CALL(NULL, prof_budget_le(profile, "heavy", PROF_METRIC_CALLS, 1), .result = &outer, EXACT_HEAP);
    ck_assert(status == PROF_ERR_UNAVAILABLE && errno == EDOM);
    ck_assert_prof_no_allocs(outer);
    prof_profile_free(outer);
}
END_TEST

static void free_profile(void)
{
    prof_profile_free(profile);
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("budgets");
    TCase *calls = add_case(suite, "calls"), *heap = add_case(suite, "heap"), *time = add_case(suite, "time");
    tcase_add_checked_fixture(calls, NULL, free_profile);
    tcase_add_loop_test(calls, calls_hold_up_to_the_limit_and_no_further, 0, 2);
    tcase_add_loop_test(calls, a_function_with_hooks_that_never_ran_has_no_calls, 0, 2);
    tcase_add_loop_test(calls, calls_without_hooks_are_refused, 0, 2);
    tcase_add_loop_test(calls, a_function_with_hooks_in_only_some_files_is_refused, 0, 2);
    tcase_add_test(calls, a_bad_request_is_refused);
    tcase_add_test(calls, calls_stay_right_past_max_memory_or_are_refused);
    tcase_add_checked_fixture(heap, NULL, free_profile);
    tcase_add_test(heap, allocations_are_held_to_the_block_and_the_byte);
    tcase_add_test(heap, a_leak_is_shown_where_it_was_allocated);
    tcase_add_loop_test(heap, checks_own_allocations_are_left_out, 0, 2);
    tcase_add_test(heap, a_sampled_heap_is_refused);
    tcase_add_test(heap, a_function_that_no_stack_can_show_is_refused);
    tcase_add_test(heap, a_focus_that_could_not_be_seen_is_refused);
    tcase_add_test(heap, a_budget_keeps_errno_and_stays_out_of_a_running_session);
    tcase_add_checked_fixture(time, NULL, free_profile);
    tcase_add_test(time, a_share_of_sampled_time);
    tcase_add_test(time, a_brief_session_has_too_few_samples_but_knows_its_total);
    tcase_add_test(time, traced_time_needs_no_samples);
    tcase_add_test(time, waits_for_locks_have_budgets_too);
    return suite;
}
