/* Allocations that reach an allocator by another way than the program's GOT. */
#include <dlfcn.h>
#include <prof_test.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/prctl.h>

#include "tests/support/sessions.h"
#include "tests/support/support.h"
#include "tests/support/work.h"

#define EXACTLY PROF_OPTIONS(.collect = PROF_COLLECT_HEAP, .heap_interval = 1)
#define SET_MEMORY_DENY_WRITE_EXECUTE 65 /* PR_SET_MDWE */
#define NOT_INLINED __attribute__((noinline))

static void *volatile block;
static struct {
    void *(*allocate)(size_t), *(*allocate_zeroed)(size_t, size_t), *(*resize)(void *, size_t);
    void (*release)(void *);
} volatile stored;
static atomic_bool should_stop;

NOT_INLINED static void through_stored_addresses(void)
{
    stored.release(stored.resize(stored.allocate(10), 2000));
    stored.release(malloc(30));
    block = stored.allocate_zeroed(4, 100);
}

static void *allocate_until_stopped(void *unused)
{
    while (!should_stop)
        stored.release(stored.resize(stored.allocate(10), 20));
    return unused;
}

/* The second time, other threads are running the allocator while its code is changed. */
START_TEST(an_address_stored_before_the_first_session_counts)
{
    stored.allocate = malloc, stored.allocate_zeroed = calloc, stored.resize = realloc, stored.release = free;
    pthread_t threads[4];
    for (int index = 0; index < 4 * _i; index++)
        threads[index] = start_thread(allocate_until_stopped, NULL);
    start_session(EXACTLY);
    should_stop = true;
    through_stored_addresses();
    for (int index = 0; index < 4 * _i; index++)
        pthread_join(threads[index], NULL);
    const prof_profile *profile = stop_session();
    ck_assert(is_exact(profile, PROF_METRIC_ALLOC_COUNT));
    ck_assert_uint_eq(COST(profile, ALLOC_COUNT, .function = "through_stored_addresses"), 4);
    ck_assert_uint_eq(COST(profile, ALLOC_BYTES, .function = "through_stored_addresses"), 2440);
    ck_assert_uint_eq(COST(profile, LIVE_BYTES, .function = "through_stored_addresses"), 400);
}
END_TEST

START_TEST(what_the_loader_keeps_for_threads_is_no_leak)
{
    should_stop = true;
    start_session(EXACTLY);
    pthread_join(start_thread(allocate_until_stopped, NULL), NULL);
    ck_assert_uint_eq(COST(stop_session(), LIVE_COUNT, EVERYTHING), 0);
}
END_TEST

/* The namespace is made before the session, during it, or for the second time. */
START_TEST(another_namespace_shows_its_allocations)
{
    void *plugin = _i == 0 ? dlmopen(LM_ID_NEWLM, PLUGIN, RTLD_NOW) : NULL;
    start_session(EXACTLY);
    if (_i == 2)
        dlclose(dlmopen(LM_ID_NEWLM, PLUGIN, RTLD_NOW));
    plugin = plugin ? plugin : dlmopen(LM_ID_NEWLM, PLUGIN, RTLD_NOW);
    ((void (*)(void))dlsym(plugin, "plugin_uses_the_family"))();
    const prof_profile *profile = stop_session();
    ck_assert(is_exact(profile, PROF_METRIC_ALLOC_COUNT));
    ck_assert_uint_eq(COST(profile, ALLOC_COUNT, .function = "plugin_loads"), _i);
    ck_assert_uint_eq(COST(profile, ALLOC_COUNT, .function = "plugin_uses_the_family"), 6);
    ck_assert_uint_eq(COST(profile, ALLOC_BYTES, .function = "plugin_uses_the_family"), 2110);
    ck_assert_uint_eq(COST(profile, LIVE_BYTES, .function = "plugin_uses_the_family"), 500);
}
END_TEST

START_TEST(code_that_cannot_be_changed_makes_budgets_refuse)
{
    skip_if(prctl(SET_MEMORY_DENY_WRITE_EXECUTE, 1, 0, 0, 0) != 0, "this kernel can't forbid writable code");
    start_session(EXACTLY);
    block = malloc(1);
    const prof_profile *profile = stop_session();
    ck_assert_uint_eq(COST(profile, ALLOC_COUNT, EVERYTHING), 1);
    ck_assert_int_eq(prof_budget_le(profile, NULL, PROF_METRIC_ALLOC_COUNT, 5), PROF_ERR_UNAVAILABLE);
    ck_assert_contains(prof_last_error(), "address of malloc that was stored");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("detours");
    TCase *tests = add_case(suite, "detours");
    tcase_add_loop_test(tests, an_address_stored_before_the_first_session_counts, 0, 2);
    tcase_add_test(tests, what_the_loader_keeps_for_threads_is_no_leak);
    tcase_add_loop_test(tests, another_namespace_shows_its_allocations, 0, 3);
    tcase_add_test(tests, code_that_cannot_be_changed_makes_budgets_refuse);
    return suite;
}
