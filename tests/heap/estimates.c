/* Sampling and thinning leave no bias. Each tolerance is at least six standard deviations. */
#include "runtime/arena.h"
#include "tests/heap/allocating.h"

#define INTERVAL 4096
#define SAMPLED .collect = PROF_COLLECT_HEAP, .heap_interval = INTERVAL

/* Around the interval is where rounding a sample's weight would hurt most. */
static const size_t sizes[] = {16, 100, INTERVAL / 2, INTERVAL, 3 * INTERVAL / 2, 100 * INTERVAL};

START_TEST(each_size_is_estimated_fairly)
{
    size_t size = sizes[_i], count = 10000 * (INTERVAL / size + 1);
    start_session(PROF_OPTIONS(SAMPLED));
    churn(count, size);
    const prof_profile *profile = stop_session();
    assert_within(COST(profile, ALLOC_BYTES, .function = "churn"), count * size, 6);
    assert_within(COST(profile, ALLOC_COUNT, .function = "churn"), count, 6);
    ck_assert_uint_eq(COST(profile, LIVE_BYTES, EVERYTHING), 0);
    ck_assert(!is_exact(profile, PROF_METRIC_ALLOC_BYTES) && !has_note(profile, "fewer than 100 samples"));
}

START_TEST(sizes_may_vary_at_one_site)
{
    const size_t rounds = 10000;
    start_session(PROF_OPTIONS(SAMPLED));
    for (size_t call = 0; call < 100 * rounds; call++)
        churn(1, call % 100 ? 40 : 50000);
    const prof_profile *profile = stop_session();
    assert_within(COST(profile, ALLOC_BYTES, EVERYTHING), rounds * (99 * 40 + 50000), 1);
    assert_within(COST(profile, ALLOC_COUNT, EVERYTHING), rounds * 100, 7);
}

/* Together they take exactly one interval, which a fixed stride would always charge to the same one. */
START_TEST(a_small_block_is_not_hidden_by_its_large_neighbour)
{
    const size_t rounds = 200000, small = 96;
    start_session(PROF_OPTIONS(SAMPLED));
    for (size_t round = 0; round < rounds; round++) {
        churn(1, INTERVAL - small);
        release(extend(NULL, 1, small));
    }
    const prof_profile *profile = stop_session();
    assert_within(COST(profile, ALLOC_BYTES, .function = "churn"), rounds * (INTERVAL - small), 2);
    assert_within(COST(profile, ALLOC_BYTES, .function = "extend"), rounds * small, 9);
}

START_TEST(the_live_heap_is_estimated_fairly)
{
    start_session(PROF_OPTIONS(SAMPLED));
    void *freed = extend(NULL, 50000, 400), *kept = extend(NULL, 50000, 400);
    release(freed);
    const prof_profile *profile = stop_session();
    assert_within(COST(profile, LIVE_BYTES, EVERYTHING), 50000 * 400, 9);
    assert_within(COST(profile, LIVE_COUNT, EVERYTHING), 50000, 9);
    release(kept);
}

/* Each allocates far less than an interval. */
START_TEST(short_passes_are_estimated_fairly)
{
    const size_t passes = 40000;
    for (size_t pass = 1; pass <= passes; pass++) {
        PROFILE_SCOPE("short.pb.gz", SAMPLED);
        churn(1, 400);
        if (pass == passes)
            prof_flush();
    }
    assert_within(COST(load_profile("short.pb.gz"), ALLOC_BYTES, EVERYTHING), passes * 400, 10);
}

START_TEST(few_samples_are_called_rough)
{
    start_session(PROF_OPTIONS(.collect = PROF_COLLECT_HEAP));
    churn(10, 100);
    ck_assert(has_note(stop_session(), "fewer than 100 samples"));
}

/* Every `path` is a stack of its own. */
static void branch(unsigned path, unsigned depth);

static KEPT void go_left(unsigned path, unsigned depth)
{
    branch(path, depth);
}

static KEPT void go_right(unsigned path, unsigned depth)
{
    branch(path, depth);
}

static KEPT void branch(unsigned path, unsigned depth)
{
    if (depth == 0)
        churn(1, 10);
    else
        (path & 1 ? go_left : go_right)(path >> 1, depth - 1);
}

#define MAX_MEMORY ((size_t)2 << 20)

START_TEST(totals_stay_right_when_stacks_overflow)
{
    start_session(PROF_OPTIONS(EXACT, .max_memory = MAX_MEMORY));
    for (unsigned path = 0; path < 1 << 15; path++)
        branch(path, 15);
    size_t used = arena_bytes_in_use();
    const prof_profile *profile = stop_session();
    ck_assert_uint_le(used, MAX_MEMORY);
    ck_assert_uint_eq(COST(profile, ALLOC_BYTES, EVERYTHING), 10 << 15);
    ck_assert_uint_gt(COST(profile, ALLOC_BYTES, .function = OVERFLOW_NAME), 0);
    ck_assert(!is_exact(profile, PROF_METRIC_ALLOC_BYTES));
}

START_TEST(too_many_live_blocks_become_an_estimate)
{
    start_session(PROF_OPTIONS(EXACT, .max_memory = 2 * MAX_MEMORY));
    void *freed = extend(NULL, 100000, 16), *kept = extend(NULL, 200000, 16);
    release(freed);
    size_t used = arena_bytes_in_use();
    const prof_profile *profile = stop_session();
    ck_assert_uint_le(used, 2 * MAX_MEMORY);
    ck_assert_uint_eq(COST(profile, ALLOC_COUNT, EVERYTHING), 300000);
    assert_within(COST(profile, LIVE_COUNT, EVERYTHING), 200000, 30);
    ck_assert(!is_exact(profile, PROF_METRIC_LIVE_COUNT) && has_note(profile, "more live blocks than max_memory"));
    ck_assert_uint_eq(arena_bytes_in_use(), 0);
    release(kept);
}

START_TEST(periods_reuse_their_memory)
{
    size_t used[50];
    start_periods(PROF_OPTIONS(EXACT));
    for (unsigned period = 0; period < 50; period++) {
        for (unsigned path = 0; path < 100; path++)
            branch(100 * period + path, 13);
        cut_period();
        used[period] = arena_bytes_in_use();
    }
    prof_discard();
    ck_assert_uint_le(used[49], used[1] + 256 * 1024); /* a small part of what the stacks took in all */
}

void add_estimate_tests(TCase *tests)
{
    tcase_add_loop_test(tests, each_size_is_estimated_fairly, 0, sizeof sizes / sizeof *sizes);
    tcase_add_test(tests, sizes_may_vary_at_one_site);
    tcase_add_test(tests, a_small_block_is_not_hidden_by_its_large_neighbour);
    tcase_add_test(tests, the_live_heap_is_estimated_fairly);
    tcase_add_test(tests, short_passes_are_estimated_fairly);
    tcase_add_test(tests, few_samples_are_called_rough);
    tcase_add_test(tests, totals_stay_right_when_stacks_overflow);
    tcase_add_test(tests, too_many_live_blocks_become_an_estimate);
    tcase_add_test(tests, periods_reuse_their_memory);
}
