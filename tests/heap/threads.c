/* Threads that trade blocks while the session is controlled, sampled and forked. */
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#include "collectors/heap/live_table.h"
#include "runtime/random.h"
#include "tests/heap/allocating.h"

#define TRADERS 4
#define SHELF_PLACES 256

static _Atomic(void *) shelf[SHELF_PLACES];
static _Atomic uint64_t blocks_made;
static atomic_bool is_closing;
static pthread_t traders[TRADERS];

/* Resizes or frees what another thread allocated, so that addresses change hands all the time. */
static KEPT void *trade(void *seed)
{
    uint64_t random = (uintptr_t)seed, made = 0;
    for (; !is_closing || made < 1000; made++) {
        void *block = atomic_exchange(&shelf[random_below(&random, SHELF_PLACES)], NULL);
        block = realloc(block, 1 + random_below(&random, 2000));
        free(atomic_exchange(&shelf[random_below(&random, SHELF_PLACES)], block));
    }
    blocks_made += made;
    return NULL;
}

static void start_traders(void)
{
    for (uintptr_t index = 0; index < TRADERS; index++)
        traders[index] = start_thread(trade, (void *)index);
}

/* Returns how many blocks are on the shelf. */
static uint64_t stop_traders(void)
{
    is_closing = true;
    for (size_t index = 0; index < TRADERS; index++)
        pthread_join(traders[index], NULL);
    uint64_t live = 0;
    for (size_t place = 0; place < SHELF_PLACES; place++)
        live += shelf[place] != NULL;
    return live;
}

START_TEST(periods_lose_nothing_while_threads_trade)
{
    uint64_t allocated = 0;
    start_periods(PROF_OPTIONS(EXACT));
    start_traders();
    for (int period = 0; period < 20; period++)
        allocated += COST(cut_period(), ALLOC_COUNT, .function = "trade");
    uint64_t live = stop_traders();
    const prof_profile *last = cut_period();
    ck_assert_uint_eq(allocated + COST(last, ALLOC_COUNT, .function = "trade"), blocks_made);
    ck_assert_uint_eq(COST(last, LIVE_COUNT, .function = "trade"), live);
    /* The levels have come through every cut: in a period without changes, the peak is what is live. */
    const prof_profile *idle = cut_period();
    ck_assert_uint_eq(COST(idle, PEAK_BYTES, .function = "trade"), COST(idle, LIVE_BYTES, .function = "trade"));
    prof_discard();
}

/* The lock stands for owning the address, which a resize gives up before its old record is removed. */
static void *resize_one_address(void *table)
{
    static pthread_mutex_t owner = PTHREAD_MUTEX_INITIALIZER;
    static struct stack_entry entry;
    uint64_t random = 1;
    for (int round = 0; round < 200000; round++) {
        struct live_block record = {.entry = &entry, .size = 1}, replaced;
        pthread_mutex_lock(&owner);
        blocks_made += live_table_add(table, &owner, &record, 1, &random, &replaced);
        live_table_retag(table, &owner, 0, 1);
        pthread_mutex_unlock(&owner);
        live_table_retag(table, &owner, 1, TAG_FREED);
    }
    return NULL;
}

static struct stack_entry *count_block(struct live_block block, void *count)
{
    ++*(size_t *)count;
    return block.entry;
}

/* Tags repeat, so a thread that loses the CPU in a resize may come to share both its address and its tag. */
START_TEST(resizes_with_one_tag_each_remove_a_block)
{
    struct live_table *table = live_table_create(64 << 20, true);
    for (size_t index = 0; index < TRADERS; index++)
        traders[index] = start_thread(resize_one_address, table);
    stop_traders();
    size_t left = 0;
    live_table_visit(table, count_block, &left);
    live_table_destroy(table);
    ck_assert_uint_eq(blocks_made, TRADERS * 200000);
    ck_assert_uint_eq(left, 0);
}

START_TEST(sessions_come_and_go_while_threads_trade)
{
    start_traders();
    for (int session = 0; session < 20; session++) {
        start_session(PROF_OPTIONS(EXACT));
        usleep(200);
        ck_assert_uint_le(COST(stop_session(), LIVE_COUNT, .function = "trade"), SHELF_PLACES + 2 * TRADERS);
    }
    stop_traders();
}

START_TEST(a_child_is_forked_while_threads_trade)
{
    const int rounds =
        skip_part_if(IS_SANITIZED, "a sanitizer's allocator does not survive a fork while threads allocate") ? 0 : 5;
    start_session(PROF_OPTIONS(EXACT));
    start_traders();
    for (int round = 0; round < rounds; round++) {
        pid_t child = fork();
        if (child == 0) {
            start_session(PROF_OPTIONS(EXACT));
            churn(7, 10);
            _exit(COST(stop_session(), ALLOC_COUNT, EVERYTHING) != 7);
        }
        assert_child_succeeds(child);
    }
    uint64_t live = stop_traders();
    ck_assert_uint_eq(COST(stop_session(), LIVE_COUNT, .function = "trade"), live);
}

static void *free_and_allocate(void *chain)
{
    release(chain);
    churn(5, 40);
    pthread_setname_np(pthread_self(), "other");
    return NULL;
}

START_TEST(another_threads_frees_count_even_if_it_is_not_recorded)
{
    start_session(PROF_OPTIONS(EXACT, .threads = _i ? PROF_THREADS_CURRENT : PROF_THREADS_ALL));
    pthread_join(start_thread(free_and_allocate, extend(NULL, 10, 40)), NULL);
    const prof_profile *profile = stop_session();
    ck_assert_uint_eq(COST(profile, ALLOC_COUNT, .function = "extend"), 10);
    ck_assert_uint_eq(COST(profile, LIVE_COUNT, .function = "extend"), 0);
    ck_assert_uint_eq(COST(profile, ALLOC_COUNT, .function = "churn", .thread = "other"), _i ? 0 : 5);
}

static pthread_key_t late_key;

/* It asks for itself again, and so runs in every round of destructors. */
static KEPT void allocate_at_the_end(void *value)
{
    churn(1, 40);
    blocks_made++;
    if (blocks_made < 3)
        pthread_setspecific(late_key, value);
}

static void *set_late_key(void *unused)
{
    pthread_setspecific(late_key, &late_key);
    return unused;
}

START_TEST(a_threads_last_destructors_may_allocate)
{
    start_session(PROF_OPTIONS(.collect = PROF_COLLECT_TIME | PROF_COLLECT_HEAP, .heap_interval = 1));
    pthread_key_create(&late_key, allocate_at_the_end);
    pthread_join(start_thread(set_late_key, NULL), NULL);
    ck_assert_uint_eq(COST(stop_session(), ALLOC_COUNT, .function = "allocate_at_the_end"), 3);
}

/* Most of this loop's time is spent in the hooks. */
START_TEST(samples_may_land_in_the_hooks)
{
    uint64_t rounds = 0;
    start_session(PROF_OPTIONS(.collect = PROF_COLLECT_TIME | PROF_COLLECT_HEAP, .heap_interval = 1, .hz = 5000));
    for (uint64_t until = thread_cpu_ns() + 400000000; thread_cpu_ns() < until; rounds++)
        churn(1000, 40);
    const prof_profile *profile = stop_session();
    ck_assert_uint_eq(COST(profile, ALLOC_COUNT, .function = "churn"), 1000 * rounds);
    ck_assert_uint_gt(profile->heading.overhead_ns, 0);
    for (size_t index = 0; index < profile->function_count; index++) {
        const struct function *function = &profile->functions[index];
        ck_assert_msg(!strstr(function->file, "collectors/") && !strstr(function->file, "src/unwind"), "%s shows",
                      function->name);
    }
}

void add_thread_tests(TCase *tests)
{
    tcase_add_test(tests, periods_lose_nothing_while_threads_trade);
    tcase_add_test(tests, resizes_with_one_tag_each_remove_a_block);
    tcase_add_test(tests, sessions_come_and_go_while_threads_trade);
    tcase_add_test(tests, a_child_is_forked_while_threads_trade);
    tcase_add_loop_test(tests, another_threads_frees_count_even_if_it_is_not_recorded, 0, 2);
    tcase_add_test(tests, a_threads_last_destructors_may_allocate);
    tcase_add_test(tests, samples_may_land_in_the_hooks);
}
