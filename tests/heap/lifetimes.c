/* Exact figures through a session's life: pauses, passes, flushes, periods and forks. */
#include <errno.h>
#include <malloc.h>
#include <stdio.h>
#include <unistd.h>

#include "interpose/interpose.h"
#include "runtime/trampolines.h"
#include "tests/heap/allocating.h"

static void assert_blocks(const prof_profile *profile, uint64_t allocated, uint64_t live, uint64_t size)
{
    ck_assert_uint_eq(COST(profile, ALLOC_COUNT, .function = "extend"), allocated);
    ck_assert_uint_eq(COST(profile, ALLOC_BYTES, .function = "extend"), allocated * size);
    ck_assert_uint_eq(COST(profile, LIVE_COUNT, .function = "extend"), live);
    ck_assert_uint_eq(COST(profile, LIVE_BYTES, .function = "extend"), live * size);
    ck_assert(is_exact(profile, PROF_METRIC_ALLOC_BYTES) && is_exact(profile, PROF_METRIC_LIVE_COUNT));
}

START_TEST(hooks_wait_for_the_first_session_that_wants_them)
{
    const void *allocator = find_definition("malloc").address;
    start_session(PROF_OPTIONS(.collect = PROF_COLLECT_TIME | PROF_COLLECT_LOCKS));
    stop_session();
    ck_assert_ptr_eq(find_definition("malloc").address, allocator);
    start_session(PROF_OPTIONS(EXACT));
    stop_session();
    ck_assert_ptr_ne(find_definition("malloc").address, allocator);
}

START_TEST(our_own_allocations_never_show)
{
    start_session(PROF_OPTIONS(EXACT));
    const prof_profile *earlier = stop_session();
    /* The wall clock and the page's timeline each need a thread of ours. */
    start_session(PROF_OPTIONS(.collect = PROF_COLLECT_TIME | PROF_COLLECT_HEAP | PROF_COLLECT_LOCKS,
                               .heap_interval = 1, .clock = PROF_CLOCK_WALL, .output = "all.html"));
    {
        PROFILE_LABEL("key", "value");
        PROFILE_SCOPE("refused.prof");
        prof_flush();
        prof_pause();
        prof_resume();
        prof_profile_write(earlier, "earlier.pb.gz", NULL);
        prof_profile_total(earlier, "absent", PROF_METRIC_ALLOC_BYTES, &(uint64_t){0});
        prof_options_set(&(prof_options){.size = sizeof(prof_options)}, "colect", "heap");
    }
    ck_assert_uint_eq(COST(stop_session(), ALLOC_COUNT, EVERYTHING), 0);
}

static KEPT void calls_libc(void)
{
    char *text = NULL;
    if (asprintf(&text, "%500d", 1) > 0)
        free(text);
    fclose(fopen("/dev/null", "re"));
    free(pvalloc(10));
    free(realloc(malloc(10), 0)); /* NOLINT(clang-analyzer-optin.portability.UnixAPI) */
}

START_TEST(calls_inside_libc_are_seen)
{
    start_session(PROF_OPTIONS(EXACT));
    calls_libc();
    const prof_profile *profile = stop_session();
    ck_assert_uint_ge(COST(profile, ALLOC_COUNT, .function = "calls_libc"), 4);
    ck_assert_uint_ge(COST(profile, ALLOC_BYTES, .function = "calls_libc"), 501 + sizeof(FILE) + 20);
    ck_assert_uint_eq(COST(profile, LIVE_COUNT, EVERYTHING), 0);
}

static KEPT void descend(int frames)
{
    if (frames > 1)
        descend(frames - 1);
    else
        churn(1, 10);
}

START_TEST(stacks_are_whole_up_to_the_limit)
{
    start_session(PROF_OPTIONS(EXACT));
    for (int frames = 1; frames <= 100; frames++) {
        descend(frames);
        descend(1);
    }
    descend(2000);
    const prof_profile *profile = stop_session();
    ck_assert_uint_eq(COST(profile, ALLOC_COUNT, .function = "main", .also = "churn"), 200);
    ck_assert_uint_eq(COST(profile, ALLOC_COUNT, .function = TRUNCATED_NAME, .also = "churn"), 1);
}

START_TEST(a_free_that_bypasses_the_hooks_is_noticed_when_the_address_returns)
{
    uintptr_t entry = (uintptr_t)find_definition("free").address;
    start_session(PROF_OPTIONS(EXACT));
    const struct trampoline *trampoline = trampolines;
    while (trampoline && trampoline->function != entry)
        trampoline = trampoline->older;
    void (*unhooked_free)(void *) = (void (*)(void *))(trampoline ? trampoline->moved : entry);
    for (int round = 0; round < 100; round++)
        unhooked_free(extend(NULL, 1, 40));
    /* A sanitizer holds freed addresses back. */
    ck_assert_uint_eq(COST(stop_session(), LIVE_COUNT, .function = "extend"), IS_SANITIZED ? 100 : 1);
}

START_TEST(errno_is_kept)
{
    start_session(PROF_OPTIONS(.collect = PROF_COLLECT_HEAP, .heap_interval = _i ? 50 : 1));
    errno = EILSEQ;
    churn(1000, 100);
    churn(10, 100000);
    ck_assert_int_eq(errno, EILSEQ);
    stop_session();
}

START_TEST(a_pause_hides_allocations_but_not_frees)
{
    start_session(PROF_OPTIONS(EXACT));
    void *kept = extend(NULL, 3, 40), *freed_in_pause = extend(NULL, 5, 40);
    prof_pause();
    release(freed_in_pause);
    void *unseen = extend(NULL, 100, 40), *unseen_and_freed = extend(NULL, 100, 40);
    prof_resume();
    release(unseen_and_freed);
    kept = extend(kept, 1, 40);
    assert_blocks(stop_session(), 9, 4, 40);
    release(kept);
    release(unseen);
}

START_TEST(sessions_share_no_blocks)
{
    start_session(PROF_OPTIONS(EXACT));
    void *chain = extend(NULL, 1000, 40);
    assert_blocks(stop_session(), 1000, 1000, 40);
    start_session(PROF_OPTIONS(EXACT));
    release(chain);
    chain = extend(NULL, 10, 40);
    assert_blocks(stop_session(), 10, 10, 40);
    release(chain);
}

static void *one_pass(void *earlier, bool flushes)
{
    PROFILE_SCOPE("passes.pb.gz", EXACT);
    release(earlier);
    release(extend(NULL, 2, 40));
    void *left = extend(NULL, 1, 40);
    if (flushes)
        prof_flush();
    return left;
}

/* However many of the passes were written at once. */
START_TEST(each_pass_adds_what_it_left_live)
{
    void *left = NULL;
    for (int pass = 1; pass <= 500; pass++) {
        churn(1, 40);
        left = one_pass(left, pass % 250 == 0);
    }
    const prof_profile *profile = load_profile("passes.pb.gz");
    assert_blocks(profile, 1500, 500, 40);
    ck_assert_uint_eq(COST(profile, ALLOC_COUNT, EVERYTHING), 1500);
    ck_assert(has_note(profile, "what each pass left"));
    release(left);
}

START_TEST(a_flush_has_everything_so_far)
{
    prof_start(&PROF_OPTIONS(EXACT, .output = "flushed.pb.gz"));
    void *first = extend(NULL, 10, 40);
    prof_flush();
    assert_blocks(load_profile("flushed.pb.gz"), 10, 10, 40);
    release(first);
    void *second = extend(NULL, 3, 40);
    prof_stop();
    assert_blocks(load_profile("flushed.pb.gz"), 13, 3, 40);
    release(second);
}

START_TEST(a_period_has_its_allocations_and_the_whole_live_heap)
{
    start_periods(PROF_OPTIONS(EXACT, .output = "last.pb.gz"));
    void *first = extend(NULL, 10, 40);
    assert_blocks(cut_period(), 10, 10, 40);
    assert_blocks(cut_period(), 0, 10, 40);
    void *second = extend(NULL, 5, 40);
    assert_blocks(cut_period(), 5, 15, 40);
    release(first);
    assert_blocks(cut_period(), 0, 5, 40);
    second = extend(second, 1, 40);
    prof_stop();
    assert_blocks(load_profile("last.pb.gz"), 1, 6, 40);
    release(second);
}

START_TEST(a_child_starts_from_nothing)
{
    start_session(PROF_OPTIONS(EXACT));
    void *parents = extend(NULL, 10, 40);
    pid_t child = fork();
    if (child == 0) {
        release(extend(NULL, 100, 40));
        start_session(PROF_OPTIONS(EXACT));
        release(parents);
        extend(NULL, 2, 40);
        assert_blocks(stop_session(), 2, 2, 40);
        _exit(0);
    }
    assert_child_succeeds(child);
    assert_blocks(stop_session(), 10, 10, 40);
    release(parents);
}

void add_lifetime_tests(TCase *tests)
{
    tcase_add_test(tests, hooks_wait_for_the_first_session_that_wants_them);
    tcase_add_test(tests, our_own_allocations_never_show);
    tcase_add_test(tests, calls_inside_libc_are_seen);
    tcase_add_test(tests, stacks_are_whole_up_to_the_limit);
    tcase_add_test(tests, a_free_that_bypasses_the_hooks_is_noticed_when_the_address_returns);
    tcase_add_loop_test(tests, errno_is_kept, 0, 2);
    tcase_add_test(tests, a_pause_hides_allocations_but_not_frees);
    tcase_add_test(tests, sessions_share_no_blocks);
    tcase_add_test(tests, each_pass_adds_what_it_left_live);
    tcase_add_test(tests, a_flush_has_everything_so_far);
    tcase_add_test(tests, a_period_has_its_allocations_and_the_whole_live_heap);
    tcase_add_test(tests, a_child_starts_from_nothing);
}
