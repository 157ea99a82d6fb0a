/* Loops inside ordinary tests. */
#include <errno.h>
#include <fenv.h>
#include <math.h>
#include <setjmp.h>
#include <stdio.h>

#include "tests/testing/bench/bodies.h"
#include "tests/testing/bench/cases.h"

static char logged[4096];

static void keep_message(prof_log_level level, const char *message, void *context)
{
    (void)level, (void)context;
    snprintf(logged + strlen(logged), sizeof logged - strlen(logged), "%s\n", message);
}

static void listen_to_log(void)
{
    logged[0] = '\0';
    prof_set_logger(keep_message, NULL);
}

static void assert_unmeasured(const prof_bench_stats *stats)
{
    ck_assert_int_eq(stats->status, PROF_ERR_INVALID);
    ck_assert(isnan(stats->wall_ns) && isnan(stats->cpu_ns) && isnan(stats->allocations));
}

START_TEST(a_loop_hands_back_its_statistics)
{
    prof_bench_stats stats;
    uint64_t turns = 0;
    errno = EDOM;
    PROF_BENCH_LOOP_INTO(&stats) {
        PROF_BENCH_UNTIMED {
            burn_us(200);
            allocate(1000);
        }
        burn_us(100);
        allocate(48);
        if (++turns > 0)
            continue;
        abort();
    }
    ck_assert_int_eq(errno, EDOM);
    ck_assert_int_eq(stats.status, PROF_OK);
    ck_assert_uint_eq(stats.size, sizeof stats);
    ck_assert_uint_eq(stats.repetitions, 10);
    ck_assert(stats.iterations >= 10 && stats.iterations < turns);
    ck_assert_double_eq_tol(stats.cpu_ns, 120e3, 23e3);
    ck_assert(stats.wall_low_ns <= stats.wall_ns && stats.wall_ns <= stats.wall_high_ns);
    ck_assert_double_ge(stats.wall_ns, stats.cpu_ns);
    ck_assert_double_eq(stats.allocations, 1);
    ck_assert_double_eq(stats.allocated_bytes, 48);
    ck_assert_double_eq(stats.peak_bytes, 48);
    ck_assert(!stats.optimised_away && !prof_is_running());
}
END_TEST

START_TEST(a_loop_that_is_left_has_no_figures)
{
    prof_bench_stats stats;
    PROF_BENCH_LOOP_INTO(&stats) {
        if (_i == 0 || prof_is_running())
            break;
    }
    assert_unmeasured(&stats);
    ck_assert_contains(logged, "loops.c:");
    ck_assert_contains(prof_last_error(), "left early");
    ck_assert(!prof_is_running());
}
END_TEST

START_TEST(a_loop_works_after_one_that_longjmp_left)
{
    static prof_bench_stats left, next;
    static jmp_buf escape;
    if (!setjmp(escape)) {
        PROF_BENCH_LOOP_INTO(&left) {
            if (prof_is_running())
                longjmp(escape, 1);
        }
    }
    PROF_BENCH_LOOP_INTO(&next) {
        allocate(1);
    }
    assert_unmeasured(&left);
    ck_assert_double_eq(next.allocations, 1);
}
END_TEST

START_TEST(a_loop_around_another_fails)
{
    prof_bench_stats outer, inner;
    PROF_BENCH_LOOP_INTO(&outer) {
        PROF_BENCH_LOOP_INTO(&inner) {
            burn_us(1);
        }
    }
    assert_unmeasured(&outer);
    ck_assert_contains(logged, "has another inside it");
}
END_TEST

START_TEST(another_session_costs_only_the_allocations)
{
    prof_bench_stats stats;
    ck_assert_int_eq(prof_start(&PROF_OPTIONS(.output = "other.prof")), PROF_OK);
    PROF_BENCH_LOOP_INTO(&stats) {
        burn_us(10);
    }
    ck_assert_int_eq(prof_discard(), PROF_OK);
    ck_assert(stats.status == PROF_OK && stats.wall_ns > 0 && isnan(stats.allocations));
    ck_assert_contains(logged, "Allocations were not counted. Profiler is already running");
}
END_TEST

START_TEST(a_slow_body_stays_within_checks_timeout)
{
    prof_bench_stats stats;
    PROF_BENCH_LOOP_INTO(&stats) {
        sleep_us(450000);
    }
    ck_assert(stats.status == PROF_OK && stats.repetitions <= 2 && isnan(stats.wall_low_ns));
    ck_assert_contains(logged, "The cap on time left room for only");
}
END_TEST

START_TEST(stats_of_another_release_get_only_their_own_size)
{
    prof_bench_stats stats = {.cpu_ns = 7};
    uint64_t token = prof_bench_open_(&stats, offsetof(prof_bench_stats, cpu_ns), "old.c", 1);
    PROF_BENCH_LOOP {
        burn_us(1);
    }
    prof_bench_close_(&token);
    ck_assert(stats.wall_ns > 0 && stats.cpu_ns == 7);
}
END_TEST

START_TEST(a_fixture_steps_aside_for_the_allocations)
{
    prof_bench_stats stats;
    PROF_BENCH_LOOP_INTO(&stats) {
        PROF_BENCH_UNTIMED {
            allocate(1);
        }
        allocate(1);
    }
    ck_assert_double_eq(stats.allocations, 1);
    ck_assert(prof_is_running());
}
END_TEST

START_TEST(misuse_is_logged)
{
    unsigned turns = 0;
    PROF_BENCH_LOOP {
        PROF_BENCH_UNTIMED {
            turns++;
        }
    }
    ck_assert_uint_eq(turns, 1);
    ck_assert_contains(logged, "use PROF_BENCH_LOOP_INTO");
    PROF_BENCH_LOOP_INTO(NULL) {
        turns++;
    }
    ck_assert_contains(logged, "they are NULL");
    ck_assert_int_eq(prof_bench_main(0, NULL), 2);
    ck_assert_contains(logged, "The program has no PROF_BENCH");
}
END_TEST

START_TEST(a_loop_leaves_the_floating_point_flags_alone)
{
    prof_bench_stats stats;
    feclearexcept(FE_ALL_EXCEPT);
    PROF_BENCH_LOOP_INTO(&stats) {
        allocate(48);
    }
    int raised = fetestexcept(FE_ALL_EXCEPT);
    ck_assert_int_eq(raised, 0);
    ck_assert_int_eq(stats.status, PROF_OK);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("benchmarks");
    TCase *tests = add_case(suite, "loops");
    tcase_add_checked_fixture(tests, listen_to_log, NULL);
    tcase_add_test(tests, a_loop_hands_back_its_statistics);
    tcase_add_loop_test(tests, a_loop_that_is_left_has_no_figures, 0, 2);
    tcase_add_test(tests, a_loop_works_after_one_that_longjmp_left);
    tcase_add_test(tests, a_loop_around_another_fails);
    tcase_add_test(tests, another_session_costs_only_the_allocations);
    tcase_add_test(tests, a_slow_body_stays_within_checks_timeout);
    tcase_add_test(tests, stats_of_another_release_get_only_their_own_size);
    tcase_add_test(tests, a_loop_leaves_the_floating_point_flags_alone);
    tcase_add_test(tests, misuse_is_logged);
    TCase *profiled = add_case(suite, "profiled");
    PROFILE_TCASE(profiled);
    tcase_add_test(profiled, a_fixture_steps_aside_for_the_allocations);
    add_statistics_tests(suite);
    return suite;
}
