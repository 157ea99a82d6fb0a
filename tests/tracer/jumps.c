/* Ways out of a function that skip its exit hook. */
#include <pthread.h>
#include <setjmp.h>

#include "traced.h"

#define ROUNDS 20000

static jmp_buf landing;

static KEPT void after(void)
{
    COMPUTE_STEPS(1);
}

/* Its frame reaches below those that the jump left. */
static KEPT void after_with_large_frame(void)
{
    char room[2048];
    __asm__ volatile("" : : "r"(room) : "memory");
}

static KEPT void sink(int levels)
{
    if (levels > 0)
        sink(levels - 1);
    else if (levels == 0)
        longjmp(landing, 1);
}

static KEPT void recover(int round)
{
    if (setjmp(landing) == 0)
        sink(round % 4);
    if (round % 3 == 1)
        after();
    if (round % 3 == 2)
        after_with_large_frame();
}

static KEPT void recover_often(void)
{
    for (int round = 0; round < 3 * ROUNDS; round++)
        recover(round);
}

START_TEST(calls_after_longjmp_have_their_true_parents)
{
    TRACE(recover_often(), .mode = _i);
    ck_assert_uint_eq(calls_at("recover_often;recover"), 3 * ROUNDS);
    ck_assert_uint_eq(calls_at("recover_often;recover;sink"), 3 * ROUNDS);
    ck_assert_uint_eq(calls_at("recover_often;recover;after"), ROUNDS);
    ck_assert_uint_eq(calls_at("recover_often;recover;after_with_large_frame"), ROUNDS);
}
END_TEST

static KEPT void retry_in_place(void)
{
    for (volatile int round = 0; round < ROUNDS; round++)
        if (setjmp(landing) == 0)
            sink(2);
}

START_TEST(memory_stays_flat_when_no_exit_hook_ever_runs)
{
    TRACE(retry_in_place(), .max_memory = 1 << 20);
    ck_assert_uint_eq(calls_at("retry_in_place;sink;sink;sink"), ROUNDS);
    ck_assert_uint_eq(calls_at("sink"), 3 * ROUNDS);
    ck_assert_uint_eq(time_at(OVERFLOW_NAME), 0);
}
END_TEST

static uint64_t later_ns;

static KEPT void work_later(void)
{
    later_ns = CPU_NS_OF(COMPUTE_US(10000));
}

static KEPT void recover_and_work(void)
{
    if (setjmp(landing) == 0)
        sink(3);
    work_later();
}

START_TEST(time_after_longjmp_is_not_the_dead_frames)
{
    TRACE(recover_and_work());
    assert_time(time_at("recover_and_work;work_later"), later_ns);
    assert_time(time_at("sink"), 0);
}
END_TEST

static KEPT void start_deep_and_jump(void)
{
    start_tracing(PROF_OPTIONS());
    sink(1);
}

static KEPT void outlive_the_start(void)
{
    if (setjmp(landing) == 0)
        start_deep_and_jump();
    after();
}

START_TEST(longjmp_may_leave_functions_older_than_the_session)
{
    outlive_the_start();
    stop_tracing();
    ck_assert_uint_eq(calls_at("outlive_the_start;start_deep_and_jump;sink;sink"), 1);
    ck_assert_uint_eq(calls_at("outlive_the_start;after"), 1);
}
END_TEST

static KEPT void quit(void)
{
    pthread_exit(NULL);
}

static KEPT void clean_up(void *unused)
{
    (void)unused;
    after();
}

static pthread_key_t key;

static KEPT void *quitter(void *unused)
{
    pthread_setspecific(key, &key);
    after();
    quit();
    return unused;
}

static KEPT void run_quitters(int count)
{
    for (int index = 0; index < count; index++) {
        pthread_t thread;
        if (pthread_create(&thread, NULL, quitter, NULL) == 0)
            pthread_join(thread, NULL);
    }
}

START_TEST(pthread_exit_leaves_nothing_to_the_next_thread)
{
    const unsigned threads = 200;
    ck_assert_int_eq(pthread_key_create(&key, clean_up), 0);
    TRACE(run_quitters(threads), .max_memory = 1 << 20);
    ck_assert_uint_eq(calls_at("quitter;after"), threads);
    ck_assert_uint_eq(calls_at("quitter;quit"), threads);
    ck_assert_uint_eq(calls_at("clean_up;after"), threads);
    ck_assert_uint_eq(total_at("quitter", PROF_METRIC_CALLS), 3 * threads);
    ck_assert_uint_eq(total_at(OVERFLOW_NAME, PROF_METRIC_CALLS), 0);
}
END_TEST

void add_jump_tests(Suite *suite)
{
    TCase *tests = add_traced_case(suite, "jumps");
    tcase_add_loop_test(tests, calls_after_longjmp_have_their_true_parents, PROF_MODE_TRACE, PROF_MODE_COUNT + 1);
    tcase_add_test(tests, memory_stays_flat_when_no_exit_hook_ever_runs);
    tcase_add_test(tests, time_after_longjmp_is_not_the_dead_frames);
    tcase_add_test(tests, longjmp_may_leave_functions_older_than_the_session);
    tcase_add_test(tests, pthread_exit_leaves_nothing_to_the_next_thread);
}
