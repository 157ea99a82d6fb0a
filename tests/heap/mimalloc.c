/* mimalloc's own interface beside its malloc. With -DUSES_HEAPS, also the part of it that can't be seen. */
#include <mimalloc.h>
#include <prof_test.h>
#include <stdlib.h>

#include "tests/support/sessions.h"
#include "tests/support/support.h"

static void *volatile block;

static void allocate(void)
{
    mi_free(malloc(1));
    free(mi_zalloc(20));
    mi_free_size(mi_realloc(mi_calloc(3, 100), 4000), 4000);
    mi_free_aligned(mi_malloc_aligned(50000, 64), 64);
    block = mi_strdup("stays");
#ifdef USES_HEAPS
    block = mi_heap_malloc(mi_heap_new(), 1);
#endif
}

START_TEST(its_own_calls_count_or_are_noted)
{
    start_session(PROF_OPTIONS(.collect = PROF_COLLECT_HEAP, .heap_interval = 1));
    allocate();
    const prof_profile *profile = stop_session();
#ifdef USES_HEAPS
    ck_assert_int_eq(prof_budget_le(profile, NULL, PROF_METRIC_ALLOC_COUNT, 100), PROF_ERR_UNAVAILABLE);
    ck_assert_contains(prof_last_error(), "mimalloc's mi_heap_");
#else
    ck_assert_int_eq(prof_budget_le(profile, NULL, PROF_METRIC_ALLOC_COUNT, 6), PROF_OK);
    ck_assert_uint_eq(COST(profile, ALLOC_BYTES, EVERYTHING), 54327);
    ck_assert_uint_eq(COST(profile, LIVE_BYTES, EVERYTHING), 6);
#endif
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("mimalloc");
    tcase_add_test(add_case(suite, "mimalloc"), its_own_calls_count_or_are_noted);
    return suite;
}
