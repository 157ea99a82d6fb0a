#include "process/thread_events.h"

#include <errno.h>
#include <pthread.h>
#include <threads.h>
#include <unistd.h>

#include "process/thread_registry.h"
#include "tests/interpose/cases.h"

static atomic_int started, ended, unguarded, destructors_before_ending;
static atomic_int destructors;

static void on_started(void)
{
    unguarded += this_thread.profiler_depth == 0;
    started++;
}

static void on_ending(void)
{
    unguarded += this_thread.profiler_depth == 0;
    destructors_before_ending = destructors;
    ended++;
}

static void listen_twice(void)
{
    static const struct thread_listener listener = {.started = on_started, .ending = on_ending}, deaf = {0};
    ck_assert(thread_events_listen(&deaf) && thread_events_listen(&listener) && thread_events_listen(&listener));
}

static void check_told(int starts, int ends)
{
    ck_assert_int_eq(started, starts);
    ck_assert_int_eq(ended, ends);
    ck_assert_int_eq(unguarded, 0);
}

static void *returns(void *argument)
{
    return this_thread.profiler_depth == 0 ? argument : NULL;
}

static void *exits(void *argument)
{
    pthread_exit(argument);
}

static void *is_cancelled(void *argument)
{
    pthread_cancel(pthread_self());
    pthread_testcancel();
    return argument;
}

static void *run_thread(void *(*function)(void *), void *argument)
{
    pthread_t thread;
    void *result;
    ck_assert(pthread_create(&thread, NULL, function, argument) == 0 && pthread_join(thread, &result) == 0);
    return result;
}

START_TEST(every_way_of_ending_is_told)
{
    listen_twice();
    ck_assert_ptr_eq(run_thread(returns, &started), &started);
    ck_assert_ptr_eq(run_thread(exits, &ended), &ended);
    ck_assert_ptr_eq(run_thread(is_cancelled, NULL), PTHREAD_CANCELED);
    check_told(3, 3);
}
END_TEST

static int returns_negative(void *unused)
{
    (void)unused;
    return -7;
}

START_TEST(c11_threads_keep_their_result)
{
    listen_twice();
    thrd_t thread;
    int result;
    ck_assert(thrd_create(&thread, returns_negative, NULL) == thrd_success);
    ck_assert(thrd_join(thread, &result) == thrd_success);
    ck_assert_int_eq(result, -7);
    check_told(1, 1);
}
END_TEST

START_TEST(a_burst_of_threads_each_get_their_argument)
{
    enum {
        THREADS = 400
    };
    static pthread_t threads[THREADS];
    static char arguments[THREADS];
    listen_twice();
    for (int index = 0; index < THREADS; index++)
        ck_assert(pthread_create(&threads[index], NULL, returns, &arguments[index]) == 0);
    for (int index = 0; index < THREADS; index++) {
        void *result;
        ck_assert(pthread_join(threads[index], &result) == 0 && result == &arguments[index]);
    }
    check_told(THREADS, THREADS);
}
END_TEST

START_TEST(a_failed_creation_tells_nothing)
{
    listen_twice();
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, (size_t)1 << 60);
    pthread_t thread;
    ck_assert_int_eq(pthread_create(&thread, &attributes, returns, NULL), EAGAIN);
    check_told(0, 0);
}
END_TEST

static void count_destructor(void *unused)
{
    (void)unused;
    destructors++;
}

static void *is_adopted(void *unused)
{
    listen_twice();
    thread_events_adopt();
    thread_events_adopt();
    pthread_key_t key;
    ck_assert(pthread_key_create(&key, count_destructor) == 0 && pthread_setspecific(key, &ended) == 0);
    return unused;
}

START_TEST(an_adopted_thread_ends_after_its_own_destructors)
{
    run_thread(is_adopted, NULL);
    check_told(0, 1);
    ck_assert_int_eq(destructors_before_ending, 1);
}
END_TEST

static void *renames_itself(void *identity)
{
    *(uint32_t *)identity = thread_identity();
    pthread_setname_np(pthread_self(), "named late");
    return NULL;
}

START_TEST(a_thread_keeps_its_last_name)
{
    listen_twice();
    uint32_t identity;
    run_thread(renames_itself, &identity);
    struct thread_description description = thread_describe(identity);
    ck_assert_str_eq(description.name, "named late");
}
END_TEST

void add_thread_event_tests(Suite *suite)
{
    TCase *tests = add_case(suite, "threads");
    tcase_add_test(tests, every_way_of_ending_is_told);
    tcase_add_test(tests, c11_threads_keep_their_result);
    tcase_add_test(tests, a_burst_of_threads_each_get_their_argument);
    tcase_add_test(tests, a_failed_creation_tells_nothing);
    tcase_add_test(tests, an_adopted_thread_ends_after_its_own_destructors);
    tcase_add_test(tests, a_thread_keeps_its_last_name);
}
