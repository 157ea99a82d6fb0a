/* Every way of taking a lock is timed, and every kind of lock answers as it does unprofiled. */
#include <errno.h>
#include <linux/futex.h>
#include <prof_test.h>
#include <string.h>
#include <sys/syscall.h>
#include <threads.h>
#include <unistd.h>

#include "base/array.h"
#include "runtime/clock.h"
#include "tests/locks/locking.h"
#include "tests/support/sessions.h"

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
static mtx_t c11_mutex;

static const struct timespec *in_ms(clockid_t clock, uint64_t ms)
{
    static struct timespec deadline;
    deadline = timespec_of(clock_ns(clock) + ms * NS_PER_MS);
    return &deadline;
}

#define LATER(clock) in_ms(clock, 60000)

/* clang-format off */
static void take_mutex(void) { pthread_mutex_lock(&mutex); }
static void give_mutex(void) { pthread_mutex_unlock(&mutex); }
static void take_to_read(void) { pthread_rwlock_rdlock(&rwlock); }
static void take_to_write(void) { pthread_rwlock_wrlock(&rwlock); }
static void give_rwlock(void) { pthread_rwlock_unlock(&rwlock); }
static void take_c11(void) { mtx_lock(&c11_mutex); }
static void give_c11(void) { mtx_unlock(&c11_mutex); }

#define FORM(name, call, give) static int name(void) { int result = call; give(); return result; }
FORM(lock, pthread_mutex_lock(&mutex), give_mutex)
FORM(timedlock, pthread_mutex_timedlock(&mutex, LATER(CLOCK_REALTIME)), give_mutex)
FORM(clocklock, pthread_mutex_clocklock(&mutex, CLOCK_MONOTONIC, LATER(CLOCK_MONOTONIC)), give_mutex)
FORM(rdlock, pthread_rwlock_rdlock(&rwlock), give_rwlock)
FORM(timedrdlock, pthread_rwlock_timedrdlock(&rwlock, LATER(CLOCK_REALTIME)), give_rwlock)
FORM(clockrdlock, pthread_rwlock_clockrdlock(&rwlock, CLOCK_MONOTONIC, LATER(CLOCK_MONOTONIC)), give_rwlock)
FORM(wrlock, pthread_rwlock_wrlock(&rwlock), give_rwlock)
FORM(timedwrlock, pthread_rwlock_timedwrlock(&rwlock, LATER(CLOCK_REALTIME)), give_rwlock)
FORM(clockwrlock, pthread_rwlock_clockwrlock(&rwlock, CLOCK_MONOTONIC, LATER(CLOCK_MONOTONIC)), give_rwlock)
FORM(c11_lock, mtx_lock(&c11_mutex), give_c11)
FORM(c11_timedlock, mtx_timedlock(&c11_mutex, LATER(CLOCK_REALTIME)), give_c11)
/* clang-format on */

static const struct form {
    int (*take_and_give)(void);
    void (*hold)(void), (*let_go)(void);
} forms[] = {
    {lock, take_mutex, give_mutex},
    {timedlock, take_mutex, give_mutex},
    {clocklock, take_mutex, give_mutex},
    {rdlock, take_to_write, give_rwlock},
    {timedrdlock, take_to_write, give_rwlock},
    {clockrdlock, take_to_write, give_rwlock},
    {wrlock, take_to_read, give_rwlock},
    {timedwrlock, take_to_write, give_rwlock},
    {clockwrlock, take_to_read, give_rwlock},
    {c11_lock, take_c11, give_c11},
    {c11_timedlock, take_c11, give_c11},
    {wants_std_mutex, take_std_mutex, give_std_mutex},
    {wants_std_shared_mutex, take_std_shared_mutex, give_std_shared_mutex},
};

static KEPT int finds_it_free(const struct form *form)
{
    return form->take_and_give();
}

static KEPT int finds_it_busy(const struct form *form)
{
    return form->take_and_give();
}

START_TEST(each_form_is_timed_only_when_it_waits)
{
    const struct form *form = &forms[_i];
    mtx_init(&c11_mutex, mtx_timed);
    start_session(PROF_OPTIONS(.collect = PROF_COLLECT_LOCKS));
    ck_assert_int_eq(finds_it_free(form), 0);
    hold_until_waited_for(form->hold, form->let_go);
    uint64_t began_ns = wall_ns();
    errno = EILSEQ;
    int result = finds_it_busy(form), error = errno;
    uint64_t taken_ns = wall_ns() - began_ns;
    join_holder();
    const prof_profile *profile = stop_session();
    ck_assert(result == 0 && error == EILSEQ);
    ck_assert_uint_eq(COST(profile, LOCK_COUNT, .function = "finds_it_free"), 0);
    ck_assert_uint_eq(COST(profile, LOCK_COUNT, .function = "finds_it_busy"), 1);
    ck_assert_uint_ge(COST(profile, LOCK_WAIT, .function = "finds_it_busy"), HOLD_MS * NS_PER_MS);
    ck_assert_uint_le(COST(profile, LOCK_WAIT, .function = "finds_it_busy"), taken_ns);
    ck_assert_uint_eq(COST(profile, LOCK_BLAME, .function = "hold"),
                      COST(profile, LOCK_WAIT, .function = "finds_it_busy"));
}

START_TEST(a_wait_that_times_out_counts)
{
    mtx_init(&c11_mutex, mtx_timed);
    start_session(PROF_OPTIONS(.collect = PROF_COLLECT_LOCKS));
    take_mutex();
    take_to_read();
    take_c11();
    ck_assert_int_eq(pthread_mutex_timedlock(&mutex, in_ms(CLOCK_REALTIME, 5)), ETIMEDOUT);
    ck_assert_int_eq(pthread_rwlock_clockwrlock(&rwlock, CLOCK_MONOTONIC, in_ms(CLOCK_MONOTONIC, 5)), ETIMEDOUT);
    ck_assert_int_eq(mtx_timedlock(&c11_mutex, in_ms(CLOCK_REALTIME, 5)), thrd_timedout);
    ck_assert_uint_eq(COST(stop_session(), LOCK_COUNT, EVERYTHING), 3);
}

static void make_mutex(int type, int robustness, int protocol)
{
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_settype(&attributes, type);
    pthread_mutexattr_setrobust(&attributes, robustness);
    pthread_mutexattr_setprotocol(&attributes, protocol);
    ck_assert_int_eq(pthread_mutex_init(&mutex, &attributes), 0);
}

static void *die_holding(void *unused)
{
    take_mutex();
    return unused;
}

#define ANSWERS 64

/* None of these calls waits. */
static void gather_answers(int *answer, int protocol)
{
    const struct timespec bad = {.tv_nsec = -1};
    for (int robustness = PTHREAD_MUTEX_STALLED; robustness <= PTHREAD_MUTEX_ROBUST; robustness++) {
        for (int type = PTHREAD_MUTEX_RECURSIVE; type <= PTHREAD_MUTEX_ERRORCHECK; type++) {
            make_mutex(type, robustness, protocol);
            *answer++ = pthread_mutex_lock(&mutex);
            *answer++ = pthread_mutex_lock(&mutex);
            *answer++ = pthread_mutex_timedlock(&mutex, LATER(CLOCK_REALTIME));
            for (int unlocks = 0; unlocks < 4; unlocks++)
                *answer++ = pthread_mutex_unlock(&mutex);
        }
    }
    for (int recovers = 0; recovers < 2; recovers++) {
        make_mutex(PTHREAD_MUTEX_NORMAL, PTHREAD_MUTEX_ROBUST, protocol);
        pthread_join(start_thread(die_holding, NULL), NULL);
        *answer++ = pthread_mutex_lock(&mutex);
        *answer++ = recovers ? pthread_mutex_consistent(&mutex) : 0;
        give_mutex();
        *answer++ = lock();
        *answer++ = lock();
    }
    *answer++ = pthread_mutex_clocklock(&mutex, CLOCK_PROCESS_CPUTIME_ID, LATER(CLOCK_REALTIME));
    *answer++ = pthread_rwlock_timedrdlock(&rwlock, &bad);
    *answer++ = pthread_rwlock_wrlock(&rwlock);
    *answer++ = pthread_rwlock_wrlock(&rwlock);
    *answer++ = pthread_rwlock_rdlock(&rwlock);
    *answer++ = pthread_rwlock_unlock(&rwlock);
    for (int readers = 0; readers < 4; readers++)
        *answer++ = readers < 2 ? pthread_rwlock_rdlock(&rwlock) : pthread_rwlock_unlock(&rwlock);
}

static bool includes(const int *answers, int wanted)
{
    for (size_t index = 0; index < ANSWERS; index++)
        if (answers[index] == wanted)
            return true;
    return false;
}

START_TEST(every_kind_answers_as_it_does_unprofiled)
{
    int plain[ANSWERS] = {0}, profiled[ANSWERS] = {0}, protocol = _i ? PTHREAD_PRIO_INHERIT : PTHREAD_PRIO_NONE;
    gather_answers(plain, protocol);
    ck_assert(includes(plain, EDEADLK) && includes(plain, EOWNERDEAD) && includes(plain, ENOTRECOVERABLE) &&
              includes(plain, EINVAL) && includes(plain, EPERM));
    start_session(PROF_OPTIONS(.collect = PROF_COLLECT_LOCKS));
    gather_answers(profiled, protocol);
    ck_assert_uint_eq(COST(stop_session(), LOCK_COUNT, EVERYTHING), 0);
    ck_assert_mem_eq(plain, profiled, sizeof plain);
}

static void *do_nothing(void *unused)
{
    return unused;
}

/* The hook takes a plain mutex by itself from a thread's second call on, also in a child, whose thread has a new id. */
START_TEST(a_plain_mutex_is_locked_as_libc_locks_it)
{
    pthread_join(start_thread(do_nothing, NULL), NULL);
    start_session(PROF_OPTIONS(.collect = PROF_COLLECT_LOCKS));
    lock();
    stop_session();
    pid_t child = _i ? fork() : 0;
    if (child) {
        assert_child_succeeds(child);
        return;
    }
    pthread_mutex_t as_tried = PTHREAD_MUTEX_INITIALIZER;
    bool is_same = pthread_mutex_trylock(&as_tried) == 0;
    start_session(PROF_OPTIONS(.collect = PROF_COLLECT_LOCKS));
    for (int round = 0; round < 3; round++) {
        take_mutex();
        is_same &= memcmp(mutex.__size, as_tried.__size, sizeof mutex) == 0;
        give_mutex();
    }
    prof_discard();
    is_same &= pthread_mutex_destroy(&mutex) == 0;
    if (_i)
        _exit(!is_same);
    ck_assert(is_same);
}

static void keep_it(void)
{
}

START_TEST(a_wait_for_an_owner_that_dies_counts)
{
    make_mutex(PTHREAD_MUTEX_NORMAL, PTHREAD_MUTEX_ROBUST, PTHREAD_PRIO_NONE);
    start_session(PROF_OPTIONS(.collect = PROF_COLLECT_LOCKS));
    hold_until_waited_for(take_mutex, keep_it);
    int result = finds_it_busy(&forms[0]);
    join_holder();
    ck_assert_int_eq(result, EOWNERDEAD);
    const prof_profile *profile = stop_session();
    ck_assert_uint_ge(COST(profile, LOCK_WAIT, .function = "finds_it_busy"), HOLD_MS * NS_PER_MS);
    ck_assert_uint_ge(COST(profile, LOCK_BLAME, .function = UNKNOWN_HOLDER_NAME), HOLD_MS * NS_PER_MS);
}

START_TEST(locks_that_cannot_be_seen_are_never_a_plain_zero)
{
    uint32_t word = 0;
    pthread_join(start_thread(do_nothing, NULL), NULL);
    start_session(PROF_OPTIONS(.collect = PROF_COLLECT_LOCKS));
    syscall(SYS_futex, &word, _i ? FUTEX_WAIT_PRIVATE : FUTEX_WAKE_PRIVATE, 0, &(struct timespec){.tv_nsec = 1000});
    const prof_profile *profile = stop_session();
    ck_assert(has_note(profile, _i ? "futexes of its own" : "Only the C library's mutexes"));
    ck_assert_int_eq(prof_budget_le(profile, NULL, PROF_METRIC_LOCK_COUNT, 0), _i ? PROF_ERR_UNAVAILABLE : PROF_OK);
}

void add_kind_tests(TCase *tests)
{
    tcase_add_loop_test(tests, each_form_is_timed_only_when_it_waits, 0, ARRAY_LENGTH(forms));
    tcase_add_test(tests, a_wait_that_times_out_counts);
    tcase_add_loop_test(tests, every_kind_answers_as_it_does_unprofiled, 0, 2);
    tcase_add_loop_test(tests, a_plain_mutex_is_locked_as_libc_locks_it, 0, 2);
    tcase_add_test(tests, a_wait_for_an_owner_that_dies_counts);
    tcase_add_loop_test(tests, locks_that_cannot_be_seen_are_never_a_plain_zero, 0, 2);
}
