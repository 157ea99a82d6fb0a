/* Waits through a session's life, and with many threads. */
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#include "base/array.h"
#include "runtime/clock.h"
#include "runtime/task_file.h"
#include "tests/locks/locking.h"
#include "tests/support/sessions.h"

#define LOCKS .collect = PROF_COLLECT_LOCKS

static void await_sleep(pid_t tid)
{
    char stat[256];
    while (task_file_read(tid, "stat", stat, sizeof stat) > 0 && !strstr(stat, ") S "))
        usleep(100);
}

static struct {
    void (*take)(void), (*give)(void);
    pid_t waiter;
    atomic_bool has_it, is_expected;
    pthread_t thread;
} holder;

static KEPT void *hold(void *unused)
{
    holder.take();
    holder.has_it = true;
    while (!holder.is_expected)
        usleep(100);
    await_sleep(holder.waiter);
    usleep(HOLD_MS * 1000);
    holder.give();
    return unused;
}

void hold_until_waited_for(void (*take)(void), void (*give)(void))
{
    holder.take = take;
    holder.give = give;
    holder.waiter = gettid();
    holder.has_it = holder.is_expected = false;
    holder.thread = start_thread(hold, NULL);
    while (!holder.has_it)
        usleep(100);
    holder.is_expected = true;
}

void join_holder(void)
{
    pthread_join(holder.thread, NULL);
}

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static struct waiter {
    pthread_t thread;
    _Atomic pid_t tid;
    uint64_t waited_ns;
} waiters[1100]; /* more than the collector lists at once */

static KEPT void *queue(void *argument)
{
    struct waiter *waiter = argument;
    uint64_t began_ns = wall_ns();
    waiter->tid = gettid();
    pthread_mutex_lock(&mutex);
    waiter->waited_ns = wall_ns() - began_ns;
    pthread_mutex_unlock(&mutex);
    return NULL;
}

/* Returns the CPU time that they have used. */
static uint64_t await_sleep_of_all(size_t count)
{
    uint64_t used_ns = 0;
    for (struct waiter *waiter = waiters; waiter < waiters + count; waiter++) {
        while (!waiter->tid)
            usleep(100);
        await_sleep(waiter->tid);
        used_ns += clock_ns(thread_cpu_clock(waiter->tid, CPU_CLOCK_EXACT));
    }
    return used_ns;
}

static void block_waiters(size_t count)
{
    pthread_mutex_lock(&mutex);
    for (struct waiter *waiter = waiters; waiter < waiters + count; waiter++) {
        waiter->tid = 0;
        waiter->thread = start_thread(queue, waiter);
    }
    /* On its way, one may sleep on some other lock that a second holds. So all must be asleep, and stay so. */
    for (uint64_t earlier_ns = UINT64_MAX, used_ns; (used_ns = await_sleep_of_all(count)) != earlier_ns;)
        earlier_ns = used_ns;
}

/* Returns their own measure of the waits, which is a little more than the truth. */
static uint64_t release_waiters(size_t count)
{
    uint64_t total_ns = 0;
    pthread_mutex_unlock(&mutex);
    for (struct waiter *waiter = waiters; waiter < waiters + count; waiter++) {
        pthread_join(waiter->thread, NULL);
        total_ns += waiter->waited_ns;
    }
    return total_ns;
}

static void assert_waits(const prof_profile *profile, uint64_t count, uint64_t least_ms, uint64_t most_ns)
{
    ck_assert_uint_eq(COST(profile, LOCK_COUNT, .function = "queue"), count);
    ck_assert_uint_ge(COST(profile, LOCK_WAIT, .function = "queue"), least_ms * NS_PER_MS);
    ck_assert_uint_le(COST(profile, LOCK_WAIT, .function = "queue"), most_ns);
    ck_assert_uint_eq(COST(profile, LOCK_BLAME, EVERYTHING), COST(profile, LOCK_WAIT, EVERYTHING));
}

START_TEST(every_one_of_many_waiters_counts)
{
    size_t count = _i ? ARRAY_LENGTH(waiters) : 16;
    start_session(PROF_OPTIONS(LOCKS));
    block_waiters(count);
    usleep(20000);
    uint64_t total_ns = release_waiters(count);
    assert_waits(stop_session(), count, 20 * count, total_ns);
}

START_TEST(a_wait_that_outlasts_the_session_is_in_it)
{
    start_session(PROF_OPTIONS(LOCKS));
    block_waiters(2);
    usleep(20000);
    const prof_profile *profile = stop_session();
    usleep(20000);
    assert_waits(profile, 2, 2 * 20, release_waiters(2) - 2 * 20 * NS_PER_MS);
}

START_TEST(a_pause_is_taken_out_of_a_wait)
{
    start_session(PROF_OPTIONS(LOCKS));
    block_waiters(1);
    usleep(10000);
    prof_pause();
    usleep(30000);
    prof_resume();
    usleep(10000);
    uint64_t total_ns = release_waiters(1);
    prof_pause();
    block_waiters(1);
    release_waiters(1);
    assert_waits(stop_session(), 1, 20, total_ns - 30 * NS_PER_MS);
}

/* As in a deadlock, where the wait never ends. */
START_TEST(each_period_has_its_part_of_a_long_wait)
{
    start_periods(PROF_OPTIONS(LOCKS));
    uint64_t began_ns = wall_ns(), recorded_ns = 0;
    block_waiters(1);
    for (int period = 0; period < 3; period++) {
        usleep(10000);
        const prof_profile *profile = cut_period();
        assert_waits(profile, period == 0, 10, wall_ns() - began_ns - recorded_ns);
        ck_assert_uint_eq(COST(profile, LOCK_BLAME, .function = STILL_HELD_NAME), COST(profile, LOCK_WAIT, EVERYTHING));
        recorded_ns += COST(profile, LOCK_WAIT, .function = "queue");
    }
    usleep(10000);
    uint64_t total_ns = release_waiters(1);
    assert_waits(cut_period(), 0, 10, total_ns - recorded_ns);
    assert_waits(cut_period(), 0, 0, 0);
    prof_discard();
}

START_TEST(passes_add_up)
{
    uint64_t total_ns = 0;
    for (int pass = 1; pass <= 15; pass++) {
        PROFILE_SCOPE("passes.pb.gz", LOCKS);
        block_waiters(1);
        usleep(1000);
        total_ns += release_waiters(1);
        prof_flush();
    }
    assert_waits(load_profile("passes.pb.gz"), 15, 15, total_ns);
}

START_TEST(other_threads_can_be_left_out)
{
    start_session(PROF_OPTIONS(LOCKS, .threads = PROF_THREADS_CURRENT));
    block_waiters(2);
    release_waiters(2);
    assert_waits(stop_session(), 0, 0, 0);
}

START_TEST(a_child_has_none_of_its_parents_waits)
{
    start_session(PROF_OPTIONS(LOCKS));
    block_waiters(2);
    pid_t child = fork();
    if (child == 0) {
        start_session(PROF_OPTIONS(LOCKS));
        _exit(COST(stop_session(), LOCK_WAIT, EVERYTHING) != 0);
    }
    assert_child_succeeds(child);
    uint64_t total_ns = release_waiters(2);
    assert_waits(stop_session(), 2, 0, total_ns);
}

static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
static bool is_ready;

static KEPT void *await_condition(void *tid)
{
    pthread_mutex_lock(&mutex);
    *(_Atomic pid_t *)tid = gettid();
    while (!is_ready)
        pthread_cond_wait(&condition, &mutex);
    pthread_mutex_unlock(&mutex);
    return NULL;
}

START_TEST(a_condition_wait_is_not_contention)
{
    _Atomic pid_t tid = 0;
    start_session(PROF_OPTIONS(LOCKS));
    pthread_t thread = start_thread(await_condition, &tid);
    while (!tid)
        usleep(100);
    await_sleep(tid);
    pthread_mutex_lock(&mutex);
    is_ready = true;
    pthread_cond_signal(&condition);
    usleep(10000);
    pthread_mutex_unlock(&mutex);
    pthread_join(thread, NULL);
    ck_assert_uint_eq(COST(stop_session(), LOCK_COUNT, EVERYTHING), 0);
}

static uint64_t guarded;
static atomic_bool is_closing;

static void *increment(void *count)
{
    for (; !is_closing; ++*(uint64_t *)count) {
        pthread_mutex_lock(&mutex);
        guarded++;
        pthread_mutex_unlock(&mutex);
    }
    return NULL;
}

START_TEST(a_mutex_still_excludes_while_sessions_come_and_go)
{
    uint64_t counts[3] = {0};
    for (size_t index = 0; index < 3; index++)
        waiters[index].thread = start_thread(increment, &counts[index]);
    for (int session = 0; session < 10; session++) {
        start_periods(PROF_OPTIONS(LOCKS));
        usleep(1000);
        cut_period();
        prof_discard();
    }
    is_closing = true;
    for (size_t index = 0; index < 3; index++)
        pthread_join(waiters[index].thread, NULL);
    ck_assert_uint_eq(guarded, counts[0] + counts[1] + counts[2]);
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("locks");
    add_kind_tests(add_case(suite, "kinds"));
    add_holder_tests(add_case(suite, "holders"));
    TCase *tests = add_case(suite, "waits");
    tcase_add_loop_test(tests, every_one_of_many_waiters_counts, 0, 2);
    tcase_add_test(tests, a_wait_that_outlasts_the_session_is_in_it);
    tcase_add_test(tests, a_pause_is_taken_out_of_a_wait);
    tcase_add_test(tests, each_period_has_its_part_of_a_long_wait);
    tcase_add_test(tests, passes_add_up);
    tcase_add_test(tests, other_threads_can_be_left_out);
    tcase_add_test(tests, a_child_has_none_of_its_parents_waits);
    tcase_add_test(tests, a_condition_wait_is_not_contention);
    tcase_add_test(tests, a_mutex_still_excludes_while_sessions_come_and_go);
    return suite;
}
