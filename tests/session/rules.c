/* One session at a time, and every way for it to end. */
#include <errno.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/session/cases.h"
#include "tests/session/log.h"

#define RACERS 6
#define UNTOUCHED ((prof_status)99)

static void count_call(void *count)
{
    ++*(int *)count;
}

START_TEST(a_nested_start_is_refused_and_told_who_runs)
{
    capture_log();
    prof_status outer = UNTOUCHED, inner = UNTOUCHED;
    prof_profile *result = (prof_profile *)&result;
    int calls = 0;
    {
        PROFILE_SCOPE("outer.pb.gz", .status = &outer);
        for (int round = 0; round < 3; round++) {
            PROFILE_CALL("inner.pb.gz", count_call(&calls), .status = &inner, .result = &result);
            ck_assert_contains(prof_last_error(), "Profiler is already running for the scope at ");
            ck_assert_contains(prof_last_error(), "outer.pb.gz");
        }
        ck_assert(calls == 3 && log_count == 1 && inner == PROF_ERR_RUNNING && !result);
        ck_assert_int_eq(prof_start(NULL), PROF_ERR_RUNNING);
        ck_assert_int_eq(prof_call(NULL, count_call, &calls), PROF_ERR_RUNNING);
        ck_assert(calls == 3 && log_count == 3 && outer == PROF_OK && prof_is_running());
        outer = UNTOUCHED;
    }
    ck_assert(outer == PROF_OK && !prof_is_running() && file_exists("outer.pb.gz") && !file_exists("inner.pb.gz"));
}
END_TEST

static pthread_barrier_t starting_line;

static void *race(void *winners)
{
    pthread_barrier_wait(&starting_line);
    *(atomic_int *)winners += prof_start(&PROF_OPTIONS(.output = "race.pb.gz")) == PROF_OK;
    return NULL;
}

static void ignore_message(prof_log_level level, const char *message, void *context)
{
    (void)level, (void)message, (void)context;
}

START_TEST(one_of_several_threads_wins)
{
    prof_set_logger(ignore_message, NULL);
    pthread_barrier_init(&starting_line, NULL, RACERS);
    atomic_int winners = 0;
    for (int round = 1; round <= 20; round++) {
        pthread_t threads[RACERS];
        for (int index = 0; index < RACERS; index++)
            ck_assert_int_eq(pthread_create(&threads[index], NULL, race, &winners), 0);
        for (int index = 0; index < RACERS; index++)
            pthread_join(threads[index], NULL);
        ck_assert_int_eq(winners, round);
        assert_ok(prof_discard());
    }
}
END_TEST

START_TEST(nothing_can_be_controlled_while_nothing_runs)
{
    prof_status (*const actions[])(void) = {prof_stop, prof_discard, prof_pause, prof_resume, prof_flush};
    capture_log();
    ck_assert_int_eq(actions[_i](), PROF_ERR_NOT_RUNNING);
    ck_assert_contains(logged, "Profiler is not running");
}
END_TEST

static int returns_early(void)
{
    PROFILE_FUNCTION(.format = "folded");
    return 7;
}

START_TEST(every_way_out_writes)
{
    ck_assert(returns_early() == 7 && file_exists("returns_early.prof"));
    for (;;) {
        PROFILE_SCOPE("break.folded");
        break;
    }
    {
        PROFILE_SCOPE("goto.folded");
        goto out;
    }
out:
    ck_assert_int_eq(PROFILE_CALL("value.folded", abs(-3)), 3);
    int calls = 0;
    assert_ok(prof_call(&PROF_OPTIONS(.output = "call.folded"), count_call, &calls));
    ck_assert(file_exists("break.folded") && file_exists("goto.folded") && file_exists("value.folded"));
    ck_assert(calls == 1 && file_exists("call.folded") && !prof_is_running());
}
END_TEST

START_TEST(a_scope_ends_only_its_own_session)
{
    {
        PROFILE_SCOPE("first.folded");
        assert_ok(prof_stop());
        assert_ok(prof_start(&PROF_OPTIONS(.output = "second.folded")));
    }
    for (uint64_t rubbish = 0; rubbish < 1000; rubbish++)
        prof_scope_end_(&rubbish);
    assert_ok(prof_discard());
    ck_assert(file_exists("first.folded") && !file_exists("second.folded"));
}
END_TEST

START_TEST(after_a_longjmp_prof_stop_writes_the_file_but_not_the_frame)
{
    static jmp_buf back;
    static prof_status status;
    static prof_profile *result;
    if (setjmp(back) == 0) {
        PROFILE_SCOPE("jumped.folded", .status = &status, .result = &result);
        longjmp(back, 1);
    }
    status = UNTOUCHED;
    assert_ok(prof_stop());
    ck_assert(file_exists("jumped.folded") && status == UNTOUCHED && !result);
}
END_TEST

START_TEST(pauses_are_left_out_and_do_not_nest)
{
    prof_profile *profile;
    assert_ok(prof_start(&PROF_OPTIONS(.result = &profile)));
    uint64_t began = wall_ns();
    ck_assert(prof_resume() == PROF_OK && prof_pause() == PROF_OK && prof_pause() == PROF_OK && prof_is_running());
    uint64_t pause_began = wall_ns();
    second_work(60);
    uint64_t paused = wall_ns() - pause_began;
    assert_ok(prof_resume());
    uint64_t worked = CPU_NS_OF(first_work(40));
    assert_ok(prof_pause());
    uint64_t all = wall_ns() - began;
    assert_ok(prof_stop());

    ck_assert_uint_eq(time_in(profile, "second_work"), 0);
    ck_assert_uint_gt(time_in(profile, "first_work"), worked / 2);
    ck_assert_uint_ge(profile->heading.cpu_ns, worked);
    ck_assert_uint_lt(profile->heading.cpu_ns, worked * 3 / 2);
    ck_assert_uint_lt(profile->heading.elapsed_ns, all - paused / 2);
    ck_assert_uint_eq(profile->heading.passes, 1);
    prof_profile_free(profile);
}
END_TEST

START_TEST(a_flush_writes_everything_so_far_and_goes_on)
{
    assert_ok(prof_start(&PROF_OPTIONS(.output = "run-%n.pb.gz")));
    uint64_t worked = CPU_NS_OF(first_work(30));
    assert_ok(prof_flush());
    ck_assert_uint_ge(load_profile("run-1.pb.gz")->heading.cpu_ns, worked);
    second_work(30);
    assert_ok(prof_stop());
    const prof_profile *profile = load_profile("run-1.pb.gz");
    ck_assert(time_in(profile, "first_work") > worked / 2 && time_in(profile, "second_work") > 0);
    ck_assert(profile->heading.passes == 1 && !file_exists("run-2.pb.gz"));
}
END_TEST

START_TEST(the_path_is_fixed_at_the_start_and_a_lost_folder_loses_no_profile)
{
    capture_log();
    char *here = realpath(".", NULL);
    setenv("TMPDIR", here, 1);
    free(here);
    prof_status status;
    {
        PROFILE_SCOPE("a.pb.gz", .dir = "gone", .status = &status);
        ck_assert_int_eq(rmdir("gone"), 0);
    }
    ck_assert_int_eq(status, PROF_ERR_IO);
    char rescue[256];
    ck_assert_contains(logged, "The profile is in \"");
    ck_assert_int_eq(sscanf(strstr(logged, "The profile is in"), "%*[^\"]\"%255[^\"]", rescue), 1);
    ck_assert_uint_eq(load_profile(rescue)->heading.passes, 1);

    ck_assert_int_eq(mkdir("inner", 0777), 0);
    ck_assert_int_eq(PROFILE_CALL("b.pb.gz", chdir("inner")), 0);
    ck_assert(file_exists("../b.pb.gz") && !file_exists("b.pb.gz"));
}
END_TEST

START_TEST(errno_is_the_programs)
{
    capture_log();
    errno = EDOM;
    int inside = PROFILE_CALL("a.folded", errno);
    PROFILE_CALL("no/such/a.folded", (void)0);
    prof_stop();
    int after = errno;
    ck_assert(inside == EDOM && after == EDOM && log_count == 2);
}
END_TEST

/* AddressSanitizer leaves a cancelled frame poisoned, and then trips over it as the thread ends. */
__attribute__((no_sanitize_address)) static void *profile_while_cancelled(void *status)
{
    pthread_cancel(pthread_self());
    PROFILE_CALL("a.folded", (void)0, .status = status);
    pthread_testcancel();
    return NULL;
}

START_TEST(a_cancellation_waits_until_the_profiler_is_done)
{
    pthread_t thread;
    prof_status status = UNTOUCHED;
    void *outcome;
    ck_assert(pthread_create(&thread, NULL, profile_while_cancelled, &status) == 0 &&
              pthread_join(thread, &outcome) == 0);
    ck_assert(outcome == PTHREAD_CANCELED && status == PROF_OK && file_exists("a.folded") && !prof_is_running());
}
END_TEST

static void meddle(prof_log_level level, const char *message, void *statuses)
{
    (void)level, (void)message;
    prof_set_logger(ignore_message, NULL);
    PROFILE_SCOPE("logger.folded", .status = statuses);
    ((prof_status *)statuses)[1] = prof_stop();
}

START_TEST(a_logger_that_controls_is_refused_and_hangs_nothing)
{
    prof_status statuses[2] = {PROF_OK, PROF_OK};
    prof_set_logger(meddle, statuses);
    assert_ok(prof_start(&PROF_OPTIONS(.output = "a.folded", .focus = "no_such_function")));
    ck_assert(statuses[0] == PROF_ERR_RUNNING && statuses[1] == PROF_ERR_RUNNING);
    assert_ok(prof_stop());
}
END_TEST

START_TEST(a_result_can_be_queried_and_written)
{
    capture_log();
    prof_profile *profile;
    PROFILE_CALL(NULL, first_work(30), .result = &profile);
    uint64_t whole, total, self;
    assert_ok(prof_profile_total(profile, NULL, PROF_METRIC_TIME, &whole));
    assert_ok(prof_profile_total(profile, "first_work", PROF_METRIC_TIME, &total));
    assert_ok(prof_profile_self(profile, "main.c:first_work", PROF_METRIC_TIME, &self));
    ck_assert(self > 0 && self <= total && total <= whole && log_count == 0);
    ck_assert_int_eq(prof_profile_total(profile, NULL, PROF_METRIC_CALLS, &total), PROF_ERR_UNAVAILABLE);
    ck_assert_int_eq(prof_profile_write(NULL, "a", NULL), PROF_ERR_INVALID);
    ck_assert_int_eq(prof_profile_write(profile, NULL, NULL), PROF_ERR_INVALID);
    ck_assert_int_eq(prof_call(NULL, NULL, NULL), PROF_ERR_INVALID);
    ck_assert_int_eq(log_count, 4);
    assert_ok(prof_profile_write(profile, "copy", "pprof"));
    ck_assert_uint_eq(time_in(load_profile("copy"), NULL), whole);
    prof_profile_free(profile);
}
END_TEST

START_TEST(an_empty_scope_writes_every_format)
{
    const char *files[] = {"a.prof", "a.callgrind", "a.pstats", "a.folded", "a.pb.gz", "a.html"};
    PROFILE_CALL("a.prof", (void)0, .format = "text,callgrind,pstats,folded,pprof,html");
    for (size_t index = 0; index < sizeof files / sizeof *files; index++)
        ck_assert_msg(file_exists(files[index]), "%s is missing", files[index]);
}
END_TEST

void add_rule_tests(Suite *suite)
{
    TCase *tests = add_case(suite, "rules");
    tcase_add_test(tests, a_nested_start_is_refused_and_told_who_runs);
    tcase_add_test(tests, one_of_several_threads_wins);
    tcase_add_loop_test(tests, nothing_can_be_controlled_while_nothing_runs, 0, 5);
    tcase_add_test(tests, every_way_out_writes);
    tcase_add_test(tests, a_scope_ends_only_its_own_session);
    tcase_add_test(tests, after_a_longjmp_prof_stop_writes_the_file_but_not_the_frame);
    tcase_add_test(tests, pauses_are_left_out_and_do_not_nest);
    tcase_add_test(tests, a_flush_writes_everything_so_far_and_goes_on);
    tcase_add_test(tests, the_path_is_fixed_at_the_start_and_a_lost_folder_loses_no_profile);
    tcase_add_test(tests, errno_is_the_programs);
    tcase_add_test(tests, a_cancellation_waits_until_the_profiler_is_done);
    tcase_add_test(tests, a_logger_that_controls_is_refused_and_hangs_nothing);
    tcase_add_test(tests, a_result_can_be_queried_and_written);
    tcase_add_test(tests, an_empty_scope_writes_every_format);
}
