/* Samples never disturb the program, wherever they land. */
#include <dlfcn.h>
#include <errno.h>
#include <execinfo.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/time.h>

#include "process/signal_set.h"
#include "tests/sampler/sampling.h"

void throw_and_catch(void);

static volatile sig_atomic_t own_signals, foreign_signals;

static atomic_bool is_done;

static void *work_briefly(void *unused)
{
    first_job(20);
    return unused;
}

/* libc blocks every signal for a moment as it starts or ends a thread. */
static void *start_and_end_threads(void *unused)
{
    while (!is_done)
        pthread_join(start_thread(work_briefly, NULL), NULL);
    return unused;
}

START_TEST(no_call_is_interrupted_and_errno_stays)
{
    int disturbed = 0;
    START(.engine = engines[_i / 2], .clock = _i % 2 ? PROF_CLOCK_WALL : PROF_CLOCK_CPU, .hz = 10000);
    pthread_t other = start_thread(start_and_end_threads, NULL);
    for (int round = 0; round < 250; round++) {
        errno = ERANGE;
        COMPUTE_US(200);
        disturbed += *(volatile int *)&errno != ERANGE;
        disturbed += nanosleep(&(struct timespec){0, 100000}, NULL) != 0;
        disturbed += ppoll(NULL, 0, &(struct timespec){0, 100000}, NULL) != 0;
    }
    is_done = true;
    pthread_join(other, NULL);
    ck_assert_uint_gt(time_in(stop_session(), NULL), 0);
    ck_assert_int_eq(disturbed, 0);
}
END_TEST

KEPT static void *use_the_locks_of_libc(void *unused)
{
    for (uint64_t end = thread_cpu_ns() + 120 * NS_PER_MS; thread_cpu_ns() < end;) {
        void *frames[16], *library = dlopen("libresolv.so.2", RTLD_NOW);
        if (library)
            dlclose(library);
        void *volatile block = malloc(100000);
        free(block);
        backtrace(frames, 16);
        throw_and_catch();
    }
    return unused;
}

START_TEST(samples_inside_the_loader_allocator_and_unwinder_do_not_hang)
{
    START(.hz = 10000, .collect = PROF_COLLECT_TIME | PROF_COLLECT_HEAP);
    pthread_t other = start_thread(use_the_locks_of_libc, NULL);
    use_the_locks_of_libc(NULL);
    pthread_join(other, NULL);
    ck_assert_uint_gt(samples_in(stop_session(), "use_the_locks_of_libc"), 10);
}
END_TEST

START_TEST(a_signal_after_the_stop_is_harmless)
{
    sigset_t pending;
    START(.engine = engines[_i]);
    signal_bits previous = change_kernel_mask(SIG_BLOCK, ALL_SIGNALS);
    int number = engines[_i] == PROF_ENGINE_ITIMER ? SIGPROF : SIGURG;
    do
        first_job(10000);
    while (sigpending(&pending) == 0 && !sigismember(&pending, number));
    stop_session();
    change_kernel_mask(SIG_SETMASK, previous);
    ck_assert_int_eq(raise(number), 0);
}
END_TEST

static void count_signal(int number)
{
    if (number == SIGPROF)
        own_signals++;
    else
        foreign_signals++;
}

START_TEST(the_programs_own_handlers_and_timer_keep_working)
{
    signal(SIGPROF, count_signal);
    signal(SIGURG, count_signal);
    setitimer(ITIMER_PROF, &(struct itimerval){{0, 10000}, {0, 10000}}, NULL);
    START();
    uint64_t spent = first_job(400000);
    const prof_profile *profile = stop_session();
    assert_near(time_in(profile, "first_job"), spent, spent, 3);
    ck_assert_int_ge(own_signals, 3);
    ck_assert_int_eq(foreign_signals, 0);
    ck_assert(signal(SIGURG, SIG_DFL) == count_signal);
}
END_TEST

START_TEST(itimer_refuses_a_clash)
{
    if (_i == 0)
        signal(SIGPROF, count_signal);
    else
        setitimer(ITIMER_PROF, &(struct itimerval){.it_value = {100, 0}}, NULL);
    ck_assert_int_eq(prof_start(&PROF_OPTIONS(.output = "x", .engine = PROF_ENGINE_ITIMER)), PROF_ERR_UNAVAILABLE);
    ck_assert_contains(prof_last_error(), "own SIGPROF handler");
    ck_assert_contains(prof_last_error(), "engine=timer");
    ck_assert(!prof_is_running());
}
END_TEST

START_TEST(without_timers_for_threads_itimer_samples_and_warns)
{
    pid_t child = fork(); /* Check needs a timer as a test ends */
    if (child != 0) {
        assert_child_succeeds(child);
        return;
    }
    if (_i == 0)
        ck_assert_int_eq(setrlimit(RLIMIT_SIGPENDING, &(struct rlimit){0, 0}), 0);
    else
        filter_system_call(SYS_timer_create, SECCOMP_RET_KILL_PROCESS);
    START(.engine = PROF_ENGINE_ITIMER);
    uint64_t spent = first_job(250000);
    const prof_profile *profile = stop_session();
    assert_near(time_in(profile, "first_job"), spent, spent, 5);
    ck_assert(has_note(profile, "interrupts a sleeping one"));
    _exit(0);
}
END_TEST

START_TEST(a_handler_replaced_during_the_session_is_noted)
{
    START();
    signal(SIGURG, SIG_DFL);
    uint64_t spent = first_job(400000);
    const prof_profile *profile = stop_session();
    ck_assert(has_note(profile, "replaced the handler"));
    assert_near(time_in(profile, "[unsampled]"), spent, spent, 3);
}
END_TEST

START_TEST(a_thread_that_waits_for_every_signal_never_gets_ours)
{
    sigset_t all;
    sigfillset(&all);
    sigdelset(&all, SIGALRM);
    START();
    change_kernel_mask(SIG_BLOCK, BITS_OF(&all));
    first_job(50000);
    int taken = sigtimedwait(&all, NULL, &(struct timespec){0});
    stop_session();
    ck_assert_int_eq(taken, -1);
}
END_TEST

/* Queued signals would use up the limit, and the kernel would then send SIGIO, which kills. */
START_TEST(signals_do_not_pile_up_on_a_masked_thread)
{
    START(.engine = engines[_i], .hz = 10000);
    struct rlimit usual;
    ck_assert_int_eq(getrlimit(RLIMIT_SIGPENDING, &usual), 0);
    ck_assert_int_eq(setrlimit(RLIMIT_SIGPENDING, &(struct rlimit){0, usual.rlim_max}), 0);
    change_kernel_mask(SIG_BLOCK, signal_bit(SIGURG));
    uint64_t spent = first_job(40000);
    change_kernel_mask(SIG_UNBLOCK, signal_bit(SIGURG));
    setrlimit(RLIMIT_SIGPENDING, &usual);
    ck_assert_uint_gt(time_in(stop_session(), "[unsampled]"), spent / 2);
}
END_TEST

void add_signal_tests(TCase *tests)
{
    tcase_add_loop_test(tests, no_call_is_interrupted_and_errno_stays, 0, 2 * ENGINES);
    tcase_add_test(tests, samples_inside_the_loader_allocator_and_unwinder_do_not_hang);
    tcase_add_loop_test(tests, a_signal_after_the_stop_is_harmless, 0, ENGINES);
    tcase_add_test(tests, the_programs_own_handlers_and_timer_keep_working);
    tcase_add_loop_test(tests, itimer_refuses_a_clash, 0, 2);
    tcase_add_loop_test(tests, without_timers_for_threads_itimer_samples_and_warns, 0, 2);
    tcase_add_test(tests, a_handler_replaced_during_the_session_is_noted);
    tcase_add_test(tests, a_thread_that_waits_for_every_signal_never_gets_ours);
    tcase_add_loop_test(tests, signals_do_not_pile_up_on_a_masked_thread, 0, THREAD_ENGINES);
}
