/* Call trees of awkward shapes: cut by the session's ends, recursive, deep, or without repeats. */
#include <stdlib.h>

#include "traced.h"

static uint64_t inside_ns, outside_ns, leaf_ns;

static KEPT void leaf(void)
{
    leaf_ns += CPU_NS_OF(COMPUTE_US(2000));
}

static KEPT void starts(void)
{
    COMPUTE_US(3000);
    start_tracing(PROF_OPTIONS());
    inside_ns += CPU_NS_OF(COMPUTE_US(3000));
    leaf();
}

static KEPT void stops(void)
{
    outside_ns += CPU_NS_OF(COMPUTE_US(4000));
    stop_tracing();
    COMPUTE_US(3000);
}

static KEPT void spans(void)
{
    starts();
    leaf();
    stops();
}

START_TEST(open_functions_are_roots_with_the_time_inside_the_session)
{
    spans();
    ck_assert_uint_eq(calls_at("spans;starts;leaf"), 1);
    ck_assert_uint_eq(calls_at("spans;leaf"), 1);
    ck_assert_uint_eq(calls_at("spans;stops"), 1);
    ck_assert_uint_eq(sum_of(PROF_METRIC_CALLS), 3);
    assert_time(self_at("spans;starts", PROF_METRIC_TIME), inside_ns);
    assert_time(time_at("spans;stops"), outside_ns);
    assert_time(time_at("spans"), inside_ns + outside_ns + leaf_ns);
    ck_assert_uint_eq(time_at("main"), sum_of(PROF_METRIC_TIME));
}
END_TEST

static KEPT void tiny(void)
{
    COMPUTE_STEPS(1);
}

static inline __attribute__((always_inline)) void inlined_start(void)
{
    start_tracing(PROF_OPTIONS());
    tiny();
}

static KEPT void host(void)
{
    inlined_start();
    tiny();
}

START_TEST(a_session_may_start_in_an_inlined_function)
{
    host();
    stop_tracing();
    ck_assert_uint_eq(calls_at("host;inlined_start;tiny"), 1);
    ck_assert_uint_eq(calls_at("host;tiny"), 1);
}
END_TEST

static void pong(int levels);

static KEPT void ping(int levels)
{
    if (levels > 0)
        pong(levels - 1);
    else
        leaf();
}

static KEPT void pong(int levels)
{
    ping(levels);
}

static KEPT void descend(int levels)
{
    if (levels > 0)
        descend(levels - 1);
    else
        leaf();
}

/* tests/tracer/programs.py asks the same of every format. */
START_TEST(recursion_counts_its_time_once)
{
    uint64_t direct_ns = 0, mutual_ns = 0, found;
    TRACE((direct_ns = CPU_NS_OF(descend(20)), mutual_ns = CPU_NS_OF(ping(10))));
    ck_assert_uint_eq(calls_at("descend"), 21);
    ck_assert_uint_eq(calls_at("pong;ping"), 10);
    ck_assert_int_eq(prof_profile_total(profile, "descend", PROF_METRIC_TIME, &found), PROF_OK);
    assert_time(found, direct_ns);
    ck_assert_int_eq(prof_profile_total(profile, "pong", PROF_METRIC_TIME, &found), PROF_OK);
    assert_time(found, mutual_ns);
}
END_TEST

/* In the second run, neither the paths nor the frames fit. */
START_TEST(deep_recursion_is_counted_exactly)
{
    const int depth = 30000;
    TRACE((descend(depth), tiny()), .max_memory = _i ? 1 << 20 : 0);
    ck_assert_uint_eq(calls_at("descend"), depth + 1);
    ck_assert_uint_eq(calls_at("leaf"), 1);
    ck_assert_uint_eq(calls_at("tiny"), 1);
    ck_assert_uint_eq(total_at("descend;tiny", PROF_METRIC_CALLS), 0);
    ck_assert_uint_ge(sum_of(PROF_METRIC_TIME), leaf_ns * 0.9);
    ck_assert_int_eq(has_note("max_memory"), _i);
}
END_TEST

static void right(int levels);

static KEPT void left(int levels)
{
    if (levels > 0) {
        left(levels - 1);
        right(levels - 1);
    }
}

static KEPT void right(int levels)
{
    if (levels > 0) {
        left(levels - 1);
        right(levels - 1);
    }
}

START_TEST(totals_stay_right_when_paths_never_repeat)
{
    const int levels = 16;
    const size_t cap = 1 << 20, least_per_path = 64;
    TRACE((left(levels), leaf()), .max_memory = cap);
    ck_assert_uint_eq(calls_at("left"), 1 << levels);
    ck_assert_uint_eq(calls_at("right"), (1 << levels) - 1);
    assert_time(time_at("leaf"), leaf_ns);
    assert_time(sum_of(PROF_METRIC_TIME) + profile->heading.overhead_ns, profile->heading.cpu_ns);
    ck_assert_uint_gt(total_at(OVERFLOW_NAME, PROF_METRIC_CALLS), 1 << levels);
    ck_assert_uint_lt(profile->node_count, cap / least_per_path);
    ck_assert(has_note("Raise max_memory"));
}
END_TEST

static KEPT PROF_NO_TRACE void unseen(void)
{
    inside_ns = CPU_NS_OF(COMPUTE_US(3000));
    tiny();
}

static KEPT void calls_unseen(void)
{
    unseen();
}

START_TEST(a_function_without_hooks_is_part_of_its_caller)
{
    TRACE(calls_unseen());
    ck_assert_uint_eq(time_at("unseen"), 0);
    ck_assert_uint_eq(calls_at("calls_unseen;tiny"), 1);
    assert_time(self_at("calls_unseen", PROF_METRIC_TIME), inside_ns);
}
END_TEST

static uint64_t comparisons;

static int compare(const void *first, const void *second)
{
    comparisons++;
    return *(const int *)first - *(const int *)second;
}

static KEPT void sort(void)
{
    static int numbers[5000];
    for (int index = 0; index < 5000; index++)
        numbers[index] = index * 7919 % 5003;
    qsort(numbers, 5000, sizeof *numbers, compare);
}

START_TEST(callbacks_from_libc_belong_to_its_caller)
{
    TRACE(sort());
    ck_assert_uint_eq(calls_at("sort;compare"), comparisons);
}
END_TEST

void add_shape_tests(Suite *suite)
{
    TCase *tests = add_traced_case(suite, "shapes");
    tcase_add_test(tests, open_functions_are_roots_with_the_time_inside_the_session);
    tcase_add_test(tests, a_session_may_start_in_an_inlined_function);
    tcase_add_test(tests, recursion_counts_its_time_once);
    tcase_add_loop_test(tests, deep_recursion_is_counted_exactly, 0, 2);
    tcase_add_test(tests, totals_stay_right_when_paths_never_repeat);
    tcase_add_test(tests, a_function_without_hooks_is_part_of_its_caller);
    tcase_add_test(tests, callbacks_from_libc_belong_to_its_caller);
}
