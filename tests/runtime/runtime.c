#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

#include "process/thread_registry.h"
#include "runtime/arena.h"
#include "runtime/histogram.h"
#include "runtime/pages.h"
#include "runtime/random.h"
#include "runtime/rcu.h"
#include "runtime/segmented_array.h"
#include "runtime/stack_table.h"
#include "tests/support/support.h"

#define THREADS 4

static void run_in_threads(void *(*function)(void *), void *argument)
{
    pthread_t threads[THREADS];
    for (int index = 0; index < THREADS; index++)
        ck_assert_int_eq(pthread_create(&threads[index], NULL, function, argument), 0);
    for (int index = 0; index < THREADS; index++)
        pthread_join(threads[index], NULL);
}

START_TEST(arenas_share_one_budget_above_their_floors)
{
    const size_t budget = 8 * ARENA_FLOOR;
    struct arena *first = arena_create(budget), *second = arena_create(budget);
    ck_assert_ptr_nonnull(arena_allocate(first, budget));
    ck_assert_ptr_null(arena_allocate(first, 1));
    ck_assert_ptr_nonnull(arena_allocate(second, ARENA_FLOOR));
    ck_assert_ptr_null(arena_allocate(second, 1));
    arena_destroy(first);
    ck_assert_ptr_nonnull(arena_allocate(second, 1));
    ck_assert_ptr_null(arena_allocate(second, SIZE_MAX));
    arena_destroy(second);
    ck_assert_uint_eq(arena_bytes_in_use(), 0);
}
END_TEST

static size_t mapped_bytes(void)
{
    size_t total = 0;
    for (struct page_range range = {0, UINTPTR_MAX}; pages_find_own(&range);
         range = (struct page_range){range.end, UINTPTR_MAX})
        total += range.end - range.start;
    return total;
}

START_TEST(an_arena_maps_little_more_than_it_holds)
{
    size_t before = mapped_bytes();
    struct arena *arena = arena_create(SIZE_MAX);
    for (size_t held = 1000; held < 20000000; held += 1000) {
        char *bytes = arena_allocate(arena, 1000);
        ck_assert(bytes && !bytes[0] && !bytes[999]);
        bytes[0] = bytes[999] = 1;
        if (held % 1000000 == 1000)
            ck_assert(mapped_bytes() - before >= held && mapped_bytes() - before < held / 3 * 4 + 200000);
    }
    arena_destroy(arena);
    ck_assert_uint_eq(mapped_bytes(), before);
}
END_TEST

START_TEST(a_segmented_array_maps_what_is_asked_for)
{
    static struct segmented_array array = SEGMENTED_ARRAY_OF(uint32_t[3]);
    ck_assert_ptr_null(segmented_array_peek(&array, 0));
    for (uint32_t index = 0; index < 3000; index++)
        ((uint32_t *)segmented_array_at(&array, index))[2] += index;
    for (uint32_t index = 0; index < 3000; index++)
        ck_assert_uint_eq(((uint32_t *)segmented_array_peek(&array, index))[2], index);
    ck_assert_ptr_null(segmented_array_peek(&array, UINT32_MAX));
    segmented_array_clear(&array);
    ck_assert_ptr_null(segmented_array_peek(&array, 0));
}
END_TEST

#define STACKS 5000
#define ADDITIONS 20

static void *add_every_stack(void *table)
{
    for (uint32_t step = 0; step < STACKS * ADDITIONS; step++) {
        uint32_t number = step % STACKS;
        code_id frames[] = {number / 4, 7, 8};
        stack_table_find(table, (struct stack_key){.thread = number % 2}, frames, 2 + number / 2 % 2)->values[0]++;
    }
    return NULL;
}

START_TEST(racing_threads_count_each_stack_in_one_entry)
{
    bool overflows = _i;
    struct stack_table *table = stack_table_create(overflows ? 100000 : 10000000);
    run_in_threads(add_every_stack, table);
    uint64_t total = 0, whole = 0, overflowed = 0;
    for (const struct stack_entry *entry = stack_table_newest(table); entry; entry = entry->older) {
        total += entry->values[0];
        whole += entry->values[0] == THREADS * ADDITIONS;
        overflowed += entry->frames[0] == CODE_OVERFLOW ? entry->values[0] : 0;
    }
    ck_assert_uint_eq(total, (uint64_t)THREADS * STACKS * ADDITIONS);
    ck_assert(overflows ? overflowed > total / 2 : whole == STACKS);
    stack_table_destroy(table);
}
END_TEST

START_TEST(stack_buffers_run_out_and_come_back)
{
    code_id *last = NULL;
    int claimed = 0;
    for (code_id *next; claimed < 10000 && (next = stack_buffer_claim()); claimed++)
        last = next;
    ck_assert(claimed > 1 && claimed < 10000);
    stack_buffer_release(last);
    ck_assert_ptr_eq(stack_buffer_claim(), last);
}
END_TEST

static struct rcu_ptr gate;
static atomic_bool stopping;
static atomic_int stale_visits;

static void *visit_until_stopped(void *unused)
{
    while (!stopping) {
        struct rcu_read read = rcu_read_lock(&gate);
        sched_yield();
        stale_visits += read.target && !*(atomic_bool *)read.target;
        rcu_read_unlock(read);
    }
    return unused;
}

START_TEST(nobody_holds_the_old_target_after_a_drain)
{
    enum {
        SWAPS = 100
    };
    static atomic_bool alive[SWAPS];
    pthread_t visitor;
    pthread_create(&visitor, NULL, visit_until_stopped, NULL);
    for (int index = 0; index < SWAPS; index++) {
        alive[index] = true;
        atomic_bool *old = atomic_exchange(&gate.target, &alive[index]);
        ck_assert(rcu_synchronize(&gate));
        if (old)
            *old = false;
        usleep(50);
    }
    stopping = true;
    pthread_join(visitor, NULL);
    ck_assert_int_eq(stale_visits, 0);
}
END_TEST

static struct rcu_read last_visit;

static void *leave_late(void *unused)
{
    usleep(20000);
    stopping = true;
    rcu_read_unlock(last_visit);
    return unused;
}

START_TEST(a_drain_waits_for_a_visitor_who_found_no_seat)
{
    struct rcu_read seated[RCU_READER_SLOTS];
    for (size_t seat = 0; seat < RCU_READER_SLOTS; seat++)
        seated[seat] = rcu_read_lock(&gate);
    last_visit = rcu_read_lock(&gate);
    for (size_t seat = 0; seat < RCU_READER_SLOTS; seat++)
        rcu_read_unlock(seated[seat]);
    pthread_t visitor;
    pthread_create(&visitor, NULL, leave_late, NULL);
    ck_assert(rcu_synchronize(&gate) && stopping);
    pthread_join(visitor, NULL);
}
END_TEST

START_TEST(threads_beyond_the_first_thousand_are_pooled_by_name)
{
    uint32_t own = thread_identity();
    ck_assert_int_eq(thread_describe(own).tid, gettid());
    for (pid_t tid = 1; tid < 2000; tid++)
        identity_create(tid, "worker", 0);
    uint32_t pool = identity_create(5000, "worker", 0);
    ck_assert_uint_eq(identity_create(5001, "worker", 0), pool);
    ck_assert_uint_ne(identity_create(5002, "reader", 0), pool);
    struct thread_description description = thread_describe(pool);
    ck_assert_int_eq(description.tid, 0);
    ck_assert_str_eq(description.name, "worker");
}
END_TEST

START_TEST(numbers_that_no_thread_has_are_recycled)
{
    uint32_t own = thread_identity(), kept = identity_create(7, "kept", 0);
    for (int period = 0; period < 5; period++) {
        for (pid_t tid = 1; tid < 1000; tid++)
            ck_assert_int_eq(thread_describe(identity_create(tid, "worker", 0)).tid, tid);
        current_period++;
        identity_keep(kept);
        thread_registry_recycle();
    }
    ck_assert_int_eq(thread_describe(own).tid, gettid());
    ck_assert_int_eq(thread_describe(kept).tid, 7);
}
END_TEST

START_TEST(a_thread_keeps_its_number_when_it_is_renamed)
{
    uint32_t own = thread_identity();
    pthread_setname_np(pthread_self(), "a b\nc");
    thread_registry_refresh_names();
    struct thread_description description = thread_describe(own);
    ck_assert_str_eq(description.name, "a b\nc");
}
END_TEST

START_TEST(a_buckets_middle_is_within_a_sixteenth_of_its_values)
{
    uint64_t random = 3;
    int wrong = 0;
    for (int round = 0; round < 100000; round++) {
        uint64_t value = random_next(&random) >> (64 - HISTOGRAM_VALUE_BITS + round % HISTOGRAM_VALUE_BITS);
        uint64_t middle = histogram_middle(histogram_bucket(value));
        wrong += (middle > value ? middle - value : value - middle) > value / 16;
    }
    ck_assert_int_eq(wrong, 0);
    ck_assert_uint_eq(histogram_bucket(UINT64_MAX), HISTOGRAM_BUCKETS - 1);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("runtime");
    TCase *tests = add_case(suite, "runtime");
    tcase_add_test(tests, arenas_share_one_budget_above_their_floors);
    tcase_add_test(tests, an_arena_maps_little_more_than_it_holds);
    tcase_add_test(tests, a_segmented_array_maps_what_is_asked_for);
    tcase_add_loop_test(tests, racing_threads_count_each_stack_in_one_entry, 0, 2);
    tcase_add_test(tests, stack_buffers_run_out_and_come_back);
    tcase_add_test(tests, nobody_holds_the_old_target_after_a_drain);
    tcase_add_test(tests, a_drain_waits_for_a_visitor_who_found_no_seat);
    tcase_add_test(tests, threads_beyond_the_first_thousand_are_pooled_by_name);
    tcase_add_test(tests, numbers_that_no_thread_has_are_recycled);
    tcase_add_test(tests, a_thread_keeps_its_number_when_it_is_renamed);
    tcase_add_test(tests, a_buckets_middle_is_within_a_sixteenth_of_its_values);
    return suite;
}
