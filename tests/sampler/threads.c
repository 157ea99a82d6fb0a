/* Every thread is seen, and charged its own time. */
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <threads.h>

#include "process/signal_set.h"
#include "tests/sampler/sampling.h"

void run_in_std_thread(void *(*function)(void *), void *argument);

static sem_t go, done;
static _Atomic uint64_t second_ns;

static void *run_second_job(void *us)
{
    pthread_setname_np(pthread_self(), "worker");
    second_ns += second_job((uintptr_t)us);
    return NULL;
}

static void *wait_then_work(void *us)
{
    sem_wait(&go);
    return run_second_job(us);
}

START_TEST(busy_threads_are_each_charged_their_own_time)
{
    START(.engine = engines[_i]);
    pthread_t worker = start_thread(run_second_job, (void *)240000);
    uint64_t first = first_job(120000);
    pthread_join(worker, NULL);
    const prof_profile *profile = stop_session();
    assert_near(time_in(profile, "first_job"), first, first + second_ns, 5);
    assert_near(time_in(profile, "second_job"), second_ns, first + second_ns, 5);
    assert_near(time_of_thread(profile, "worker"), second_ns, first + second_ns, 2);
}
END_TEST

START_TEST(a_thread_from_before_the_start_may_end_before_the_stop)
{
    sem_init(&go, 0, 0);
    pthread_t worker = start_thread(wait_then_work, (void *)250000);
    usleep(20000);
    START(.engine = engines[_i]);
    sem_post(&go);
    pthread_join(worker, NULL);
    const prof_profile *profile = stop_session();
    assert_near(time_in(profile, "second_job"), second_ns, second_ns, 5);
    assert_near(time_in(profile, "second_job") + time_in(profile, "[unsampled]"), second_ns, second_ns, 5);
}
END_TEST

static _Atomic uint64_t first_ns;

static void *run_first_job(void *us)
{
    pthread_setname_np(pthread_self(), "worker");
    first_ns += first_job((uintptr_t)us);
    return NULL;
}

/* They come one by one, or so many at once that most get no perf event. */
START_TEST(threads_that_live_for_a_millisecond_or_two_are_seen)
{
    /* Its work at the start and the end of each thread is 5% of the time, and comes where no engine runs. */
    skip_if(IS_SANITIZED, "a sanitizer makes the code too slow");
    const size_t at_once = _i < THREAD_ENGINES ? 2 : 400;
    /* A thread's last work in the kernel is never sampled. Waking another virtual CPU makes that long and uneven. */
    if (at_once == 2)
        stay_on_this_cpu();
    pthread_t threads[400];
    START(.engine = engines[_i % THREAD_ENGINES]);
    for (size_t started = 0; started < 400; started += at_once) {
        for (size_t index = 0; index < at_once; index++)
            threads[index] =
                index % 2 ? start_thread(run_first_job, (void *)1500) : start_thread(run_second_job, (void *)2500);
        for (size_t index = 0; index < at_once; index++)
            pthread_join(threads[index], NULL);
    }
    const prof_profile *profile = stop_session();
    uint64_t whole = time_in(profile, NULL);
    assert_near(time_in(profile, "[unsampled]"), 0, whole, 5);
    assert_near(time_in(profile, "first_job"), first_ns, whole, 5);
    assert_near(time_in(profile, "second_job"), second_ns, whole, 5);
}
END_TEST

static int run_c11_thread(void *us)
{
    run_second_job(us);
    return 0;
}

START_TEST(c11_and_cxx_threads_are_seen_at_once)
{
    thrd_t thread;
    START();
    if (_i == 0)
        run_in_std_thread(run_second_job, (void *)250000);
    else if (thrd_create(&thread, run_c11_thread, (void *)250000) == thrd_success)
        thrd_join(thread, NULL);
    ck_assert_uint_gt(second_ns, 0);
    assert_near(time_in(stop_session(), "second_job"), second_ns, second_ns, 5);
}
END_TEST

static void on_timer(union sigval us)
{
    run_second_job(us.sival_ptr);
    sem_post(&done);
}

START_TEST(the_time_of_a_thread_that_libc_starts_is_not_lost)
{
    sem_init(&done, 0, 0);
    struct sigevent event = {.sigev_notify = SIGEV_THREAD, .sigev_notify_function = on_timer};
    event.sigev_value.sival_ptr = (void *)250000;
    timer_t timer;
    START();
    ck_assert_int_eq(timer_create(CLOCK_MONOTONIC, &event, &timer), 0);
    timer_settime(timer, 0, &(struct itimerspec){.it_value = {0, 1}}, NULL);
    sem_wait(&done);
    const prof_profile *profile = stop_session();
    assert_near(time_in(profile, "second_job") + time_in(profile, "[unsampled]"), second_ns, second_ns, 5);
}
END_TEST

START_TEST(threads_current_takes_the_caller_alone)
{
    START(.threads = PROF_THREADS_CURRENT, .engine = engines[_i]);
    pthread_t worker = start_thread(run_second_job, (void *)80000);
    uint64_t first = first_job(250000);
    pthread_join(worker, NULL);
    const prof_profile *profile = stop_session();
    ck_assert_uint_eq(time_in(profile, "second_job"), 0);
    assert_near(time_in(profile, NULL), first, first, 5);
}
END_TEST

START_TEST(a_cpu_scope_starts_no_thread)
{
    size_t before = count_entries("/proc/self/task");
    START(.engine = engines[_i]);
    ck_assert_uint_eq(count_entries("/proc/self/task"), before);
    stop_session();
}
END_TEST

/* With the system call itself, which no wrapper sees. */
static void *work_masked_then_wait(void *us)
{
    change_kernel_mask(SIG_BLOCK, ALL_SIGNALS);
    run_second_job(us);
    sem_post(&done);
    sem_wait(&go);
    return NULL;
}

START_TEST(a_masked_thread_is_unsampled_and_named_and_not_waited_for)
{
    sem_init(&go, 0, 0);
    sem_init(&done, 0, 0);
    START(.engine = engines[_i], .hz = 5000);
    pthread_t worker = start_thread(work_masked_then_wait, (void *)150000);
    uint64_t first = first_job(100000);
    sem_wait(&done);
    const prof_profile *profile = stop_session();
    sem_post(&go);
    pthread_join(worker, NULL);
    assert_near(time_in(profile, "[unsampled]"), second_ns, first + second_ns, 5);
    assert_near(time_in(profile, "first_job"), first, first + second_ns, 5);
    ck_assert(has_note(profile, "\"worker\""));
}
END_TEST

/* Nothing scales the samples of such a thread, so those of timers add up to its ticks, which a busy machine skews. */
static uint64_t first_job_by_engines_clock(uint64_t us, bool is_dense)
{
    clockid_t clock = thread_cpu_clock(0, is_dense ? CPU_CLOCK_EXACT : CPU_CLOCK_USER_AND_SYSTEM);
    uint64_t began = clock_ns(clock);
    first_job(us);
    return clock_ns(clock) - began;
}

START_TEST(masked_time_is_not_charged_to_its_neighbours)
{
    const bool is_dense = _i == 0 && has_perf_events();
    /* Unscaled, a tick that falls in a signal's delivery counts twice. A dense rate would make that common. */
    START(.engine = engines[_i], .hz = 500);
    uint64_t began = thread_cpu_ns(), first = first_job_by_engines_clock(160000, is_dense);
    signal_bits previous = change_kernel_mask(SIG_BLOCK, ALL_SIGNALS);
    second_job(360000);
    change_kernel_mask(SIG_SETMASK, previous);
    first += first_job_by_engines_clock(160000, is_dense);
    uint64_t whole = thread_cpu_ns() - began;
    const prof_profile *profile = stop_session();
    assert_near(time_in(profile, "first_job"), first, whole, 5);
    assert_near(time_in(profile, "[unsampled]"), whole - first, whole, 5);
}
END_TEST

/* It passes no cancellation point, and so must run to its end. */
static void *return_though_cancelled(void *result)
{
    pthread_cancel(pthread_self());
    return result;
}

START_TEST(a_threads_start_and_end_are_no_cancellation_points)
{
    static int returned;
    int cut_short = 0;
    START(.engine = engines[_i]);
    for (int round = 0; round < 50; round++) {
        void *result = NULL;
        pthread_t thread = start_thread(return_though_cancelled, &returned);
        if (round % 2)
            pthread_cancel(thread);
        pthread_join(thread, &result);
        cut_short += result != &returned;
    }
    stop_session();
    ck_assert_int_eq(cut_short, 0);
}
END_TEST

void add_thread_tests(TCase *tests)
{
    tcase_add_loop_test(tests, busy_threads_are_each_charged_their_own_time, 0, ENGINES);
    tcase_add_loop_test(tests, a_thread_from_before_the_start_may_end_before_the_stop, 0, THREAD_ENGINES);
    tcase_add_loop_test(tests, threads_that_live_for_a_millisecond_or_two_are_seen, 0, 2 * THREAD_ENGINES);
    tcase_add_loop_test(tests, c11_and_cxx_threads_are_seen_at_once, 0, 2);
    tcase_add_test(tests, the_time_of_a_thread_that_libc_starts_is_not_lost);
    tcase_add_loop_test(tests, threads_current_takes_the_caller_alone, 0, ENGINES);
    tcase_add_loop_test(tests, a_cpu_scope_starts_no_thread, 0, ENGINES);
    tcase_add_loop_test(tests, a_masked_thread_is_unsampled_and_named_and_not_waited_for, 0, THREAD_ENGINES);
    tcase_add_loop_test(tests, masked_time_is_not_charged_to_its_neighbours, 0, THREAD_ENGINES);
    tcase_add_loop_test(tests, a_threads_start_and_end_are_no_cancellation_points, 0, THREAD_ENGINES);
}
