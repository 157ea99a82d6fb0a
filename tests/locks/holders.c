/* Who is blamed for a wait, and what a lock is called. */
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "formats/perfetto.h"
#include "formats/text/text.h"
#include "model/timeline_work.h"
#include "runtime/clock.h"
#include "tests/locks/locking.h"
#include "tests/support/sessions.h"

#define LOCKS .collect = PROF_COLLECT_LOCKS
#define BLAME(profile, name) COST(profile, LOCK_BLAME, .function = (name))

static pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER, *lock = &table_lock;

static void take(void)
{
    pthread_mutex_lock(lock);
}

static KEPT void lets_go(void)
{
    pthread_mutex_unlock(lock);
    __asm__ volatile("");
}

static KEPT void waits(void)
{
    pthread_mutex_lock(lock);
    pthread_mutex_unlock(lock);
}

static const prof_profile *wait_for(void (*hold)(void), void (*give)(void))
{
    start_session(PROF_OPTIONS(LOCKS));
    hold_until_waited_for(hold, give);
    waits();
    join_holder();
    return stop_session();
}

static void assert_all_blame_is_on(const prof_profile *profile, const char *function)
{
    ck_assert_uint_ge(BLAME(profile, function), HOLD_MS * NS_PER_MS);
    ck_assert_uint_eq(BLAME(profile, function), COST(profile, LOCK_WAIT, .function = "waits"));
}

static KEPT void awaits_condition(void)
{
    static pthread_cond_t never = PTHREAD_COND_INITIALIZER;
    struct timespec soon = timespec_of(clock_ns(CLOCK_REALTIME) + 50 * NS_PER_MS);
    pthread_cond_timedwait(&never, lock, &soon);
    __asm__ volatile("");
}

static void give_by_condition(void)
{
    awaits_condition();
    lets_go();
}

/* A slow waiter may find that the condition's wait has timed out, and that the mutex is taken again. */
START_TEST(a_condition_wait_lets_go_too)
{
    const prof_profile *profile = wait_for(take, give_by_condition);
    ck_assert_uint_ge(BLAME(profile, "awaits_condition"), HOLD_MS * NS_PER_MS);
    ck_assert_uint_eq(BLAME(profile, "awaits_condition") + BLAME(profile, "lets_go"),
                      COST(profile, LOCK_WAIT, .function = "waits"));
}

static void take_twice(void)
{
    take();
    take();
}

static void give_twice(void)
{
    pthread_mutex_unlock(lock);
    lets_go();
}

START_TEST(only_the_last_unlock_of_a_recursive_mutex_is_blamed)
{
    table_lock = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
    assert_all_blame_is_on(wait_for(take_twice, give_twice), "lets_go");
}

static struct {
    char before[64];
    pthread_mutex_t lock;
} server = {.lock = PTHREAD_MUTEX_INITIALIZER};

START_TEST(a_lock_is_named_after_its_global)
{
    static pthread_mutex_t local_lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_t on_stack = PTHREAD_MUTEX_INITIALIZER;
    char address[32];
    snprintf(address, sizeof address, "%p", (void *)&on_stack);
    lock = (pthread_mutex_t *[]){&table_lock, &server.lock, &on_stack, &local_lock}[_i];
#ifdef __clang__
    const char *local_name = "a_lock_is_named_after_its_global_fn.local_lock";
#else
    const char *local_name = "local_lock";
#endif
    struct label name = {LOCK_KEY, (const char *[]){"table_lock", "server+0x40", address, local_name}[_i]};
    const prof_profile *profile = wait_for(take, lets_go);
    assert_all_blame_is_on(profile, "lets_go");
    ck_assert_uint_eq(COST(profile, LOCK_WAIT, .label = name), COST(profile, LOCK_WAIT, .function = "waits"));
    ck_assert_uint_eq(COST(profile, LOCK_BLAME, .label = name), BLAME(profile, "lets_go"));
    lock = NULL;
}

static void time_out_on(pthread_mutex_t *held, uint64_t ns)
{
    struct timespec soon = timespec_of(clock_ns(CLOCK_REALTIME) + ns);
    pthread_mutex_timedlock(held, &soon);
}

START_TEST(a_wait_that_gave_up_is_charged_at_the_release)
{
    start_session(PROF_OPTIONS(LOCKS));
    take();
    time_out_on(lock, 2 * NS_PER_MS);
    if (_i)
        lets_go();
    const prof_profile *profile = stop_session();
    ck_assert_uint_gt(COST(profile, LOCK_WAIT, EVERYTHING), 0);
    ck_assert_uint_eq(BLAME(profile, _i ? "lets_go" : STILL_HELD_NAME), COST(profile, LOCK_WAIT, EVERYTHING));
}

START_TEST(locks_without_end_are_pooled)
{
    pthread_mutex_t *locks = calloc(1000, sizeof table_lock);
    start_session(PROF_OPTIONS(LOCKS));
    for (size_t index = 0; index <= 1000; index++) {
        lock = index < 1000 ? &locks[index] : &table_lock;
        take();
        time_out_on(lock, 0);
        lets_go();
    }
    const prof_profile *profile = stop_session();
    ck_assert_uint_eq(COST(profile, LOCK_COUNT, .label = {LOCK_KEY, OTHER_LOCKS_NAME}), 1000 - 256);
    ck_assert_uint_eq(COST(profile, LOCK_COUNT, .label = {LOCK_KEY, "table_lock"}), 1);
    ck_assert_uint_eq(BLAME(profile, "lets_go"), COST(profile, LOCK_WAIT, EVERYTHING));
    free(locks);
}

static atomic_bool is_closing;
static _Atomic uint64_t long_holds;

static KEPT void holds_long(void)
{
    take();
    usleep(1000);
    pthread_mutex_unlock(lock);
    long_holds++;
}

static void *compete(void *is_slow)
{
    for (; !is_closing; usleep(100))
        is_slow ? holds_long() : waits();
    return NULL;
}

START_TEST(both_sides_have_one_total_in_every_period)
{
    pthread_t threads[4];
    uint64_t waited_ns = 0, blamed_ns = 0;
    start_periods(PROF_OPTIONS(LOCKS));
    for (size_t index = 0; index < 4; index++)
        threads[index] = start_thread(compete, index ? NULL : threads);
    for (uint64_t period = 1; period <= 5; period++) {
        while (long_holds < 20 * period)
            usleep(1000);
        const prof_profile *profile = cut_period();
        ck_assert_uint_eq(COST(profile, LOCK_BLAME, EVERYTHING), COST(profile, LOCK_WAIT, EVERYTHING));
        waited_ns += COST(profile, LOCK_WAIT, EVERYTHING);
        blamed_ns += BLAME(profile, "holds_long");
    }
    is_closing = true;
    for (size_t index = 0; index < 4; index++)
        pthread_join(threads[index], NULL);
    prof_discard();
    ck_assert_uint_gt(blamed_ns, waited_ns / 4);
}

static KEPT void *queues_first(void *unused)
{
    waits();
    return unused;
}

/* The other waiter may have the lock first, but only for a moment. */
START_TEST(a_slow_block_names_the_holder)
{
    start_session(PROF_OPTIONS(LOCKS, .slow = 5 * NS_PER_MS));
    hold_until_waited_for(take, lets_go);
    pthread_t other = start_thread(queues_first, NULL);
    {
        PROFILE_ZONE("frame");
        waits();
    }
    pthread_join(other, NULL);
    join_holder();
    const prof_profile *profile = stop_session();
    struct buffer text = {0};
    ck_assert_int_eq(text_write(profile, &text), PROF_OK);
    const char *held = strstr(buffer_text(&text), "waits, held by ");
    const char *holder = held ? strstr(held, "lets_go\n") : NULL;
    ck_assert_msg(holder && holder < strchr(held, '\n'), "%.1500s", buffer_text(&text));
    static const char slice[] = "waiting for table_lock, held by lets_go";
    buffer_truncate(&text, 0);
    ck_assert_int_eq(perfetto_write(profile, &text), PROF_OK);
    ck_assert_ptr_nonnull(memmem(text.data, text.size, slice, strlen(slice)));
    buffer_free(&text);
}

static uint64_t shown_on_timeline(const prof_profile *profile, prof_metric metric, const char *function)
{
    prof_profile *range;
    ck_assert_int_eq(timeline_select(profile, (struct time_range){0, UINT64_MAX}, false, &range), PROF_OK);
    uint64_t ns = cost_of(range, metric, (struct selection){.function = function, .label = {LOCK_KEY, "table_lock"}});
    prof_profile_free(range);
    return ns;
}

START_TEST(the_timeline_has_each_periods_part_of_a_wait)
{
    start_periods(PROF_OPTIONS(LOCKS, .timeline = PROF_ON));
    take();
    pthread_t other = start_thread(queues_first, NULL);
    while (COST(cut_period(), LOCK_COUNT, .function = "waits") == 0)
        usleep(1000);
    for (int period = 0; period < 2; period++) {
        usleep(HOLD_MS * 1000);
        if (period == 1) {
            lets_go();
            pthread_join(other, NULL);
        }
        const prof_profile *profile = cut_period();
        uint64_t shown_ns = shown_on_timeline(profile, PROF_METRIC_LOCK_WAIT, "waits");
        ck_assert_uint_ge(shown_ns, HOLD_MS * NS_PER_MS * 99 / 100);
        ck_assert_uint_eq(shown_on_timeline(profile, PROF_METRIC_LOCK_BLAME, period ? "lets_go" : STILL_HELD_NAME),
                          shown_ns);
    }
    ck_assert_uint_eq(shown_on_timeline(cut_period(), PROF_METRIC_LOCK_WAIT, NULL), 0);
    prof_discard();
}

void add_holder_tests(TCase *tests)
{
    tcase_add_test(tests, a_condition_wait_lets_go_too);
    tcase_add_test(tests, only_the_last_unlock_of_a_recursive_mutex_is_blamed);
    tcase_add_loop_test(tests, a_lock_is_named_after_its_global, 0, 4);
    tcase_add_loop_test(tests, a_wait_that_gave_up_is_charged_at_the_release, 0, 2);
    tcase_add_test(tests, a_slow_block_names_the_holder);
    tcase_add_test(tests, the_timeline_has_each_periods_part_of_a_wait);
    tcase_add_test(tests, locks_without_end_are_pooled);
    tcase_add_test(tests, both_sides_have_one_total_in_every_period);
}
