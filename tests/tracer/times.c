/* Both clocks, the removal of the hooks' cost, and latency. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "collectors/ticks.h"
#include "model/durations.h"
#include "traced.h"

static uint64_t computing_ns, computing_wall_ns, sleeping_ns, sleeping_wall_ns;

static KEPT void computes(void)
{
    uint64_t began = wall_ns();
    computing_ns += CPU_NS_OF(COMPUTE_US(2000));
    computing_wall_ns += wall_ns() - began;
}

static KEPT void sleeps(void)
{
    uint64_t began = wall_ns();
    sleeping_ns += CPU_NS_OF(usleep(4000));
    sleeping_wall_ns += wall_ns() - began;
}

static KEPT void computes_and_sleeps(void)
{
    for (int round = 0; round < 10; round++) {
        computes();
        sleeps();
    }
}

/* The second run is without the processor's counter, as where the kernel distrusts that. */
static void choose_tick_source(bool is_counter)
{
    if (!is_counter) {
        tick_source.is_counter = false;
        tick_source.per_ns = UINT64_C(1) << TICK_RATE_BITS;
    }
}

START_TEST(the_cpu_clock_leaves_out_waiting)
{
    choose_tick_source(_i == 0);
    TRACE(computes_and_sleeps());
    assert_time(time_at("computes"), computing_ns);
    assert_time(time_at("sleeps"), sleeping_ns);
}
END_TEST

/* A thread is apt to lose the CPU at the system calls in the hooks, so the truth has those inside or outside. */
START_TEST(the_wall_clock_keeps_waiting_and_marks_it)
{
    choose_tick_source(_i == 0);
    TRACE(computes_and_sleeps(), .clock = PROF_CLOCK_WALL);
    ck_assert_uint_ge(time_at("computes"), computing_wall_ns / 100 * 98);
    ck_assert_uint_ge(time_at("sleeps"), sleeping_wall_ns / 100 * 98);
    ck_assert_uint_le(sum_of(PROF_METRIC_TIME), profile->heading.elapsed_ns / 100 * 102);
    uint64_t running_ns = 0;
    for (size_t sample = 0; sample < profile->sample_count; sample++)
        if (profile->contexts[profile->samples[sample].context].state != STATE_WAITING)
            running_ns += value_of(sample, PROF_METRIC_TIME);
    assert_time(running_ns, computing_ns + sleeping_ns);
}
END_TEST

#define CALLS 100000
#define STEPS_PER_CALL 24

static uint64_t state = 1;

#define MIX(steps)                                                        \
    for (long step = 0; step < (steps); step++) {                         \
        state = (state ^ state >> 29) * UINT64_C(0xbf58476d1ce4e5b9) + 1; \
        __asm__ volatile("" : "+r"(state));                               \
    }

/* clang-format off */
#define PLAIN __attribute__((no_sanitize("address", "undefined"))) KEPT
static PLAIN void small(void) { MIX(STEPS_PER_CALL) }
static PLAIN void many_calls(void) { for (int call = 0; call < CALLS; call++) small(); }
static PLAIN PROF_NO_TRACE void small_untraced(void) { MIX(STEPS_PER_CALL) }
static PLAIN void no_hooks(void) { for (int call = 0; call < CALLS; call++) small_untraced(); }
static PLAIN void empty(void) { COMPUTE_STEPS(1); }
static PLAIN void empty_calls(void) { for (int call = 0; call < 10 * CALLS; call++) empty(); }
/* clang-format on */

static KEPT void equal_halves(void)
{
    many_calls();
    no_hooks();
}

static int compare_shares(const void *left, const void *right)
{
    return (*(const double *)left > *(const double *)right) - (*(const double *)left < *(const double *)right);
}

/* With the hooks' cost left in, the share would be over 65%. A neighbour on the core may slow one half of a round. */
START_TEST(shares_match_the_program_without_hooks)
{
    const double tolerance = IS_SANITIZED ? 15 : 5; /* a sanitizer's own work surrounds the readings */
    enum {
        ROUNDS = 15
    };
    double shares[ROUNDS];
    for (int round = 0; round < ROUNDS; round++) {
        TRACE(equal_halves(), .latency = _i ? PROF_ON : PROF_OFF);
        shares[round] = 100.0 * (double)time_at("many_calls") / (double)time_at("equal_halves");
    }
    qsort(shares, ROUNDS, sizeof *shares, compare_shares);
    ck_assert_double_eq_tol(shares[ROUNDS / 2], 50, tolerance);
    ck_assert_uint_eq(calls_at("many_calls;small"), CALLS);
    ck_assert_uint_gt(profile->heading.overhead_ns, CALLS);
    assert_time(sum_of(PROF_METRIC_TIME) + profile->heading.overhead_ns, profile->heading.cpu_ns);
    ck_assert_int_eq(prof_profile_write(profile, "report.prof", NULL), PROF_OK);
    char *report = read_file("report.prof");
    ck_assert_contains(report, "Overhead");
    free(report);
    ck_assert(!has_note("a few nanoseconds"));
}
END_TEST

START_TEST(calls_too_brief_to_time_get_a_note)
{
    TRACE(empty_calls());
    /* Taking the cost out may leave nothing, and then nothing is overstated. */
    if (!skip_part_if(IS_SANITIZED, "a sanitizer makes the code too slow"))
        ck_assert(has_note("PROF_NO_TRACE") || time_at("empty_calls") < 10 * CALLS);
    ck_assert_uint_gt(profile->heading.overhead_ns, time_at("empty_calls"));
}
END_TEST

static KEPT void seldom_slow(int call)
{
    if (call % 40000 == 20000)
        computing_ns += CPU_NS_OF(COMPUTE_US(20000));
}

static KEPT void calls_seldom_slow(void)
{
    for (int call = 0; call < 80000; call++)
        seldom_slow(call);
}

START_TEST(a_rare_slow_call_among_quick_ones_is_measured)
{
    TRACE(calls_seldom_slow());
    ck_assert_double_eq_tol((double)time_at("seldom_slow"), (double)computing_ns, 0.15 * (double)computing_ns);
}
END_TEST

static uint64_t durations_ns[200];

static KEPT void request(int number)
{
    int us = number == 77 ? 8000 : number % 50 == 1 ? 2000 : number % 10 == 2 ? 600 : 200;
    durations_ns[number] = CPU_NS_OF(COMPUTE_US(us));
}

static KEPT void *serve(void *first)
{
    for (int number = *(int *)first; number < 200; number += 2)
        request(number);
    return NULL;
}

static KEPT void serve_in_two_threads(void)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, serve, &(int){1}) == 0) {
        serve(&(int){0});
        pthread_join(thread, NULL);
    }
}

static const struct durations *latency_of(const char *function)
{
    for (size_t index = 0; index < profile->durations_count; index++)
        if (strcmp(profile->functions[profile->durations[index].function].name, function) == 0)
            return &profile->durations[index];
    return NULL;
}

static int compare_durations(const void *first, const void *second)
{
    return (*(const uint64_t *)first > *(const uint64_t *)second) -
           (*(const uint64_t *)first < *(const uint64_t *)second);
}

START_TEST(latency_has_the_percentiles_of_all_threads)
{
    TRACE(serve_in_two_threads(), .latency = PROF_ON);
    const struct durations *latency = latency_of("request");
    ck_assert_ptr_nonnull(latency);
    ck_assert_uint_eq(durations_count(latency), 200);
    qsort(durations_ns, 200, sizeof *durations_ns, compare_durations);
    const unsigned percents[] = {50, 95, 99, 100};
    for (size_t index = 0; index < sizeof percents / sizeof *percents; index++) {
        double truth = (double)durations_ns[2 * percents[index] - 1];
        ck_assert_double_eq_tol((double)durations_percentile(latency, percents[index]), truth, 0.15 * truth);
    }
    ck_assert_int_eq(prof_profile_write(profile, "report.prof", NULL), PROF_OK);
    char *report = read_file("report.prof");
    ck_assert_contains(report, "p99");
    free(report);
}
END_TEST

START_TEST(latency_follows_the_clock_and_includes_callees)
{
    TRACE(computes_and_sleeps(), .latency = PROF_ON);
    assert_time(latency_of("computes_and_sleeps")->max_ns, computing_ns + sleeping_ns);
    TRACE(computes_and_sleeps(), .latency = PROF_ON, .clock = PROF_CLOCK_WALL);
    ck_assert_uint_ge(durations_percentile(latency_of("sleeps"), 50), 3700000);
    TRACE(computes_and_sleeps());
    ck_assert_uint_eq(profile->durations_count, 0);
}
END_TEST

/* Hooks this dense are timed roughly. With their cost left in, the first would be over 65% of the two. */
START_TEST(latency_leaves_out_the_hooks_of_many_brief_callees)
{
    enum {
        ROUNDS = 15
    };
    double shares[ROUNDS];
    for (int round = 0; round < ROUNDS; round++) {
        TRACE(equal_halves(), .latency = PROF_ON);
        shares[round] = 100.0 * (double)latency_of("many_calls")->max_ns / (double)latency_of("equal_halves")->max_ns;
        ck_assert_uint_eq(durations_count(latency_of("small")), CALLS);
    }
    qsort(shares, ROUNDS, sizeof *shares, compare_shares);
    ck_assert_double_eq_tol(shares[ROUNDS / 2], 50, IS_SANITIZED ? 15 : 5);
}
END_TEST

START_TEST(latency_counts_only_calls_under_the_focus)
{
    TRACE((computes(), computes_and_sleeps()), .latency = PROF_ON, .focus = "computes_and_sleeps");
    ck_assert_uint_eq(durations_count(latency_of("computes")), 10);
}
END_TEST

void add_time_tests(Suite *suite)
{
    TCase *tests = add_traced_case(suite, "times");
    tcase_add_loop_test(tests, the_cpu_clock_leaves_out_waiting, 0, 2);
    tcase_add_loop_test(tests, the_wall_clock_keeps_waiting_and_marks_it, 0, 2);
    tcase_add_loop_test(tests, shares_match_the_program_without_hooks, 0, 2);
    tcase_add_test(tests, calls_too_brief_to_time_get_a_note);
    tcase_add_test(tests, a_rare_slow_call_among_quick_ones_is_measured);
    tcase_add_test(tests, latency_has_the_percentiles_of_all_threads);
    tcase_add_test(tests, latency_follows_the_clock_and_includes_callees);
    tcase_add_test(tests, latency_leaves_out_the_hooks_of_many_brief_callees);
    tcase_add_test(tests, latency_counts_only_calls_under_the_focus);
}
