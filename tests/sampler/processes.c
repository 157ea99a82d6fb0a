/* Children, exec, daemons and sandboxes. */
#include <errno.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <spawn.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/select.h>
#include <sys/wait.h>

#include "tests/sampler/sampling.h"

/* Outlasts several ticks, and then fails if it has inherited a perf event. */
#define BUSY_SCRIPT "n=0; while [ $n -lt 15000 ]; do n=$((n+1)); done; ! ls -l /proc/$$/fd | grep -q perf_event"
static char *const busy_shell[] = {"sh", "-c", BUSY_SCRIPT, NULL};

START_TEST(exec_leaves_nothing_of_ours_to_the_new_program)
{
    pid_t child = fork();
    if (child == 0) {
        START(.engine = engines[_i]);
        first_job(10000);
        execv("/bin/sh", busy_shell);
        _exit(1);
    }
    assert_child_succeeds(child);
}
END_TEST

START_TEST(sampling_goes_on_after_children_and_a_failed_exec)
{
    pid_t child;
    START(.engine = engines[_i]);
    ck_assert_int_eq(system(BUSY_SCRIPT), 0);
    ck_assert_int_eq(posix_spawn(&child, "/bin/sh", NULL, NULL, busy_shell, environ), 0);
    assert_child_succeeds(child);
    child = vfork(); /* NOLINT(clang-analyzer-security.insecureAPI.vfork): it is what is being tested */
    if (child == 0) {
        execv("/bin/sh", busy_shell);
        _exit(1);
    }
    assert_child_succeeds(child);
    ck_assert_int_eq(execv("/no/such/program", busy_shell), -1);
    uint64_t spent = first_job(400000);
    assert_near(time_in(stop_session(), "first_job"), spent, spent, 5);
}
END_TEST

START_TEST(a_large_process_can_fork_at_any_rate)
{
    const size_t size = (size_t)256 << 20;
    char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(memory, size, MADV_NOHUGEPAGE);
    memset(memory, 1, size);
    start_periods(PROF_OPTIONS(.mode = PROF_MODE_SAMPLE, .hz = 10000));
    for (int round = 0; round < 5; round++) {
        pid_t child = fork();
        if (child == 0) {
            sigset_t blocked;
            _exit(pthread_sigmask(SIG_BLOCK, NULL, &blocked) || sigismember(&blocked, SIGURG));
        }
        assert_child_succeeds(child);
    }
    /* The cut's own work is mostly in the kernel, where ticks are a coarse measure. So no period holds it. */
    prof_pause();
    const prof_profile *forking = cut_period();
    /* That is our fork handler, where the signals arrive. Its own work may get a few samples. */
    ck_assert_uint_le(time_in(forking, "in_parent"), time_in(forking, "fork") / 2 + NS_PER_MS);
    prof_resume();
    uint64_t spent = first_job(400000);
    prof_pause();
    assert_near(time_in(cut_period(), "first_job"), spent, spent, 5);
    prof_discard();
}
END_TEST

static atomic_bool stopping;

static void *do_nothing(void *unused)
{
    return unused;
}

static void *keep_the_profiler_busy(void *unused)
{
    while (!stopping) {
        prof_pause();
        prof_resume();
        pthread_join(start_thread(do_nothing, NULL), NULL);
    }
    return unused;
}

START_TEST(a_child_forked_at_any_moment_can_profile_itself)
{
    START(.clock = _i ? PROF_CLOCK_WALL : PROF_CLOCK_CPU);
    pthread_t busy = start_thread(keep_the_profiler_busy, NULL);
    /* A sanitizer's allocator is not safe across a fork from several threads. */
    for (int round = 0; round < 10; round++) {
        if (IS_SANITIZED && !atomic_exchange(&stopping, true))
            pthread_join(busy, NULL);
        pid_t child = fork();
        if (child == 0) {
            START();
            second_job(has_perf_events() ? 5000 : 50000);
            _exit(samples_in(stop_session(), "second_job") == 0);
        }
        assert_child_succeeds(child);
    }
    if (!atomic_exchange(&stopping, true))
        pthread_join(busy, NULL);
    ck_assert_uint_eq(time_in(stop_session(), "second_job"), 0);
}
END_TEST

START_TEST(a_closed_event_is_replaced_and_its_number_left_alone)
{
    skip_if(!has_perf_events(), NO_PERF_EVENTS);
    START();
    first_job(20000);
    int event = 0;
    while (event < 2 * FD_SETSIZE && ioctl(event, PERF_EVENT_IOC_ID, &(uint64_t){0}) != 0)
        event++;
    ck_assert_int_eq(close(event), 0);
    int own = dup2(open("own", O_CREAT | O_RDWR | O_CLOEXEC, 0600), event);
    ck_assert_int_eq(own, event);
    uint64_t spent = second_job(500000);
    const prof_profile *profile = stop_session();
    assert_near(time_in(profile, "second_job"), spent, spent, 5);
    ck_assert(has_note(profile, "closed the descriptors"));
    ck_assert_int_eq(fcntl(own, F_GETFL) & (O_ACCMODE | O_ASYNC), O_RDWR);
}
END_TEST

START_TEST(events_leave_the_program_the_lowest_numbers)
{
    int lowest = dup(STDIN_FILENO);
    close(lowest);
    close(STDIN_FILENO);
    START();
    ck_assert_int_eq(open("/dev/null", O_RDONLY), STDIN_FILENO);
    ck_assert_int_eq(open("/dev/null", O_RDONLY), lowest);
    stop_session();
}
END_TEST

static const uint32_t refusals[] = {SECCOMP_RET_ERRNO | EPERM, SECCOMP_RET_KILL_PROCESS, SECCOMP_RET_KILL_THREAD,
                                    SECCOMP_RET_TRAP};

START_TEST(under_a_filter_timers_take_over_and_the_profile_says_why)
{
    filter_perf_events(refusals[_i]);
    START();
    uint64_t spent = first_job(250000);
    const prof_profile *profile = stop_session();
    ck_assert_str_eq(profile->heading.engine, "timer");
    ck_assert_contains(profile->heading.engine_reason, "seccomp filter");
    assert_near(time_in(profile, "first_job"), spent, spent, 5);

    ck_assert_int_eq(prof_start(&PROF_OPTIONS(.output = "x", .engine = PROF_ENGINE_PERF)), PROF_ERR_UNAVAILABLE);
    ck_assert_contains(prof_last_error(), "perf_event_open");
    ck_assert_int_eq(waitpid(-1, NULL, WNOHANG | __WALL), -1);
}
END_TEST

START_TEST(a_filter_that_allows_perf_events_changes_nothing)
{
    skip_if(!has_perf_events(), NO_PERF_EVENTS);
    filter_perf_events(SECCOMP_RET_ALLOW);
    START();
    first_job(20000);
    const prof_profile *profile = stop_session();
    ck_assert_str_eq(profile->heading.engine, "perf");
    ck_assert_uint_ge(samples_in(profile, NULL), 40);
}
END_TEST

static void *run_second_job(void *spent)
{
    *(uint64_t *)spent = second_job(250000);
    return NULL;
}

START_TEST(a_fatal_filter_may_come_during_the_session)
{
    uint64_t spent = 0;
    START();
    filter_perf_events(SECCOMP_RET_KILL_PROCESS);
    pthread_join(start_thread(run_second_job, &spent), NULL);
    assert_near(time_in(stop_session(), "second_job"), spent, spent, 5);
}
END_TEST

void add_process_tests(TCase *tests)
{
    tcase_add_loop_test(tests, exec_leaves_nothing_of_ours_to_the_new_program, 0, ENGINES);
    tcase_add_loop_test(tests, sampling_goes_on_after_children_and_a_failed_exec, 0, ENGINES);
    tcase_add_test(tests, a_large_process_can_fork_at_any_rate);
    tcase_add_loop_test(tests, a_child_forked_at_any_moment_can_profile_itself, 0, 2);
    tcase_add_test(tests, events_leave_the_program_the_lowest_numbers);
    tcase_add_loop_test(tests, under_a_filter_timers_take_over_and_the_profile_says_why, 0, 4);
    tcase_add_test(tests, a_fatal_filter_may_come_during_the_session);
    tcase_add_test(tests, a_closed_event_is_replaced_and_its_number_left_alone);
    tcase_add_test(tests, a_filter_that_allows_perf_events_changes_nothing);
}
