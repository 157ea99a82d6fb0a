/* A traced session's life: pauses, flushes, resets, further passes, forks, and threads that come and go. */
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runtime/thread.h"
#include "session/recorder.h"
#include "traced.h"

static _Atomic uint64_t worked_ns;

static KEPT void work(int us)
{
    worked_ns += CPU_NS_OF(COMPUTE_US(us));
}

static KEPT void tiny(void)
{
    COMPUTE_STEPS(1);
}

static KEPT void pauses(void)
{
    prof_pause();
    tiny();
}

static KEPT void resumes(void)
{
    COMPUTE_US(1000);
    prof_resume();
}

static KEPT void work_with_breaks(void)
{
    for (int round = 0; round < 10; round++) {
        work(1000);
        pauses();
        resumes();
    }
}

START_TEST(a_pause_leaves_out_calls_and_time)
{
    TRACE(work_with_breaks());
    ck_assert_uint_eq(calls_at("work_with_breaks;work"), 10);
    ck_assert_uint_eq(calls_at("tiny"), 0);
    assert_time(sum_of(PROF_METRIC_TIME), worked_ns);
}
END_TEST

static KEPT void work_with_flushes(void)
{
    for (int round = 0; round < 5; round++) {
        work(4000);
        prof_flush();
    }
}

START_TEST(a_flush_loses_nothing_and_costs_nothing)
{
    TRACE(work_with_flushes(), .output = "out.folded");
    ck_assert_uint_eq(calls_at("work_with_flushes;work"), 5);
    assert_time(sum_of(PROF_METRIC_TIME), worked_ns);
}
END_TEST

static KEPT void decorated(void)
{
    PROFILE_SCOPE("passes.folded", .metric = PROF_METRIC_CALLS);
    tiny();
}

START_TEST(the_passes_of_a_scope_add_up)
{
    pid_t child = fork();
    if (child == 0) {
        for (int pass = 0; pass < 3000; pass++) {
            decorated();
            tiny();
        }
        exit(0);
    }
    ck_assert_int_eq(waitpid(child, NULL, 0), child);
    char *folded = read_file("passes.folded");
    ck_assert_contains(folded, ";decorated;tiny 3000\n");
    free(folded);
}
END_TEST

static atomic_bool is_over;
static _Atomic uint64_t tiny_calls;

static KEPT void *call_until_over(void *unused)
{
    uint64_t calls = 0;
    for (; !is_over; calls++) {
        tiny();
        if (calls % 20000 == 0)
            work(1000);
    }
    tiny_calls += calls;
    return unused;
}

static PROF_NO_TRACE void snapshot(struct recorder *recorder)
{
    profiler_enter();
    ck_assert_int_eq(recorder_snapshot(recorder, profile, true), PROF_OK);
    profiler_leave();
}

static PROF_NO_TRACE void open_recorder(struct recorder *recorder, prof_mode mode, prof_clock clock)
{
    recorder->settings = (struct collector_settings){.mode = mode,
                                                     .clock = clock,
                                                     .engine = PROF_ENGINE_AUTO,
                                                     .threads = PROF_THREADS_ALL,
                                                     .hz = 100,
                                                     .collect = PROF_COLLECT_TIME,
                                                     .max_memory = 8 << 20};
    profile = profile_create();
    profiler_enter();
    ck_assert_int_eq(recorder_open(recorder), PROF_OK);
    recorder_resume(recorder, true);
    profiler_leave();
}

static PROF_NO_TRACE void close_recorder(struct recorder *recorder)
{
    snapshot(recorder);
    profiler_enter();
    recorder_close(recorder);
    profiler_leave();
}

/* Every snapshot adds to the one profile, so the sums show what was lost or doubled. */
START_TEST(resets_lose_and_double_nothing)
{
    struct recorder recorder = {0};
    pthread_t threads[2];
    open_recorder(&recorder, _i, PROF_CLOCK_CPU);
    for (size_t index = 0; index < 2; index++)
        ck_assert_int_eq(pthread_create(&threads[index], NULL, call_until_over, NULL), 0);
    for (int round = 0; round < 30; round++) {
        usleep(2000);
        snapshot(&recorder);
    }
    is_over = true;
    for (size_t index = 0; index < 2; index++)
        pthread_join(threads[index], NULL);
    close_recorder(&recorder);
    ck_assert_uint_eq(calls_at("call_until_over;tiny"), tiny_calls);
    ck_assert_uint_eq(calls_at("call_until_over"), 2);
    if (_i == PROF_MODE_TRACE)
        assert_time(time_at("call_until_over;work"), worked_ns);
}
END_TEST

static sem_t has_begun;

static KEPT void *one_long_call(void *unused)
{
    sem_post(&has_begun);
    worked_ns = CPU_NS_OF(while (!is_over) COMPUTE_STEPS(1000));
    return unused;
}

START_TEST(a_call_that_outlasts_resets_keeps_its_time)
{
    struct recorder recorder = {0};
    pthread_t thread;
    sem_init(&has_begun, 0, 0);
    open_recorder(&recorder, PROF_MODE_TRACE, PROF_CLOCK_CPU);
    ck_assert_int_eq(pthread_create(&thread, NULL, one_long_call, NULL), 0);
    sem_wait(&has_begun);
    for (int round = 0; round < 8; round++) {
        usleep(5000);
        snapshot(&recorder);
    }
    is_over = true;
    pthread_join(thread, NULL);
    close_recorder(&recorder);
    ck_assert_uint_eq(calls_at("one_long_call"), 1);
    assert_time(time_at("one_long_call"), worked_ns);
}
END_TEST

START_TEST(sessions_come_and_go_under_busy_threads)
{
    pthread_t thread;
    ck_assert_int_eq(pthread_create(&thread, NULL, call_until_over, NULL), 0);
    uint64_t seen = 0;
    for (int round = 0; round < 40 || seen == 0; round++) {
        TRACE(usleep(300), .mode = round % 2 ? PROF_MODE_COUNT : PROF_MODE_TRACE);
        ck_assert_uint_eq(calls_at("call_until_over;tiny"), calls_at("tiny"));
        seen += calls_at("tiny");
    }
    is_over = true;
    pthread_join(thread, NULL);
    ck_assert_uint_le(seen, tiny_calls);
}
END_TEST

static KEPT void *brief_thread(void *unused)
{
    tiny();
    return unused;
}

static KEPT void run_brief_threads(void)
{
    pthread_t thread;
    for (int index = 0; index < 1500 && pthread_create(&thread, NULL, brief_thread, NULL) == 0; index++)
        pthread_join(thread, NULL);
}

START_TEST(ended_threads_leave_their_memory_to_later_ones)
{
    TRACE(run_brief_threads(), .max_memory = 2 << 20);
    ck_assert_uint_eq(calls_at("brief_thread;tiny"), 1500);
    ck_assert(!has_note("max_memory"));
}
END_TEST

static KEPT void child_work(void)
{
    tiny();
    TRACE(tiny());
    _exit(sum_of(PROF_METRIC_CALLS) == 1 && calls_at("child_work;tiny") == 1 ? 0 : 1);
}

static KEPT int fork_and_wait(void)
{
    int status = -1;
    tiny();
    pid_t child = fork();
    if (child == 0)
        child_work();
    waitpid(child, &status, 0);
    tiny();
    return status;
}

START_TEST(a_forked_child_traces_on_its_own)
{
    int status = -1;
    TRACE(status = fork_and_wait());
    ck_assert_int_eq(status, 0);
    ck_assert_uint_eq(calls_at("fork_and_wait;tiny"), 2);
    ck_assert_uint_eq(calls_at("child_work"), 0);
}
END_TEST

void add_session_tests(Suite *suite)
{
    TCase *tests = add_traced_case(suite, "sessions");
    tcase_add_test(tests, a_pause_leaves_out_calls_and_time);
    tcase_add_test(tests, a_flush_loses_nothing_and_costs_nothing);
    tcase_add_test(tests, the_passes_of_a_scope_add_up);
    tcase_add_loop_test(tests, resets_lose_and_double_nothing, PROF_MODE_TRACE, PROF_MODE_COUNT + 1);
    tcase_add_test(tests, a_call_that_outlasts_resets_keeps_its_time);
    tcase_add_test(tests, sessions_come_and_go_under_busy_threads);
    tcase_add_test(tests, ended_threads_leave_their_memory_to_later_ones);
    tcase_add_test(tests, a_forked_child_traces_on_its_own);
}
