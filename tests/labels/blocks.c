/* Which labels a thread has when. An exact heap profile is the probe: one allocation shows them. */
#include <errno.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "runtime/labels/labels.h"
#include "tests/labels/labelling.h"
#include "tests/labels/reach.h"

#define PROBED .collect = PROF_COLLECT_HEAP, .heap_interval = 1
#define PROBES(profile, ...) COST(profile, ALLOC_COUNT, .function = "probe", __VA_ARGS__)

static KEPT void probe(void)
{
    free(malloc(1));
}

static void probe_under(const char *key, const char *value)
{
    PROFILE_LABEL(key, value);
    probe();
}

START_TEST(labels_nest_and_an_inner_value_hides_an_outer)
{
    start_session(PROF_OPTIONS(PROBED));
    {
        PROFILE_LABEL("route", "a");
        PROFILE_LABEL("user", "ada");
        probe();
        probe_under("route", "b");
        probe();
    }
    probe();
    const prof_profile *profile = stop_session();
    ck_assert_uint_eq(PROBES(profile, .label = {"route", "a"}, .also_label = {"user", "ada"}), 2);
    ck_assert_uint_eq(PROBES(profile, .label = {"route", "b"}, .also_label = {"user", "ada"}), 1);
    ck_assert_uint_eq(PROBES(profile, .label = {"route", NULL}, .also_label = {"user", NULL}), 1);
}

static void recurse(int depth)
{
    PROFILE_LABEL("parity", depth % 2 ? "odd" : "even");
    if (depth > 1)
        recurse(depth - 1);
    probe();
}

START_TEST(nesting_may_be_deep_in_recursion)
{
    start_session(PROF_OPTIONS(PROBED));
    recurse(500);
    const prof_profile *profile = stop_session();
    ck_assert_uint_eq(PROBES(profile, .label = {"parity", "odd"}), 250);
    ck_assert_uint_eq(blocks_of(profile, "parity", "even"), 250);
}

static void one_pass(void)
{
    PROFILE_SCOPE("passes.pb.gz", PROBED);
    probe_under("route", "inside");
}

START_TEST(a_label_is_no_session_and_rests_without_one)
{
    PROFILE_LABEL("began", "before");
    ck_assert(!prof_is_running() && !prof_labels_wanted_);
    for (int pass = 0; pass < 20; pass++) {
        one_pass();
        ck_assert(!prof_labels_wanted_);
    }
    start_session(PROF_OPTIONS(PROBED));
    probe();
    ck_assert_uint_eq(PROBES(stop_session(), .label = {"began", NULL}), 1);
}

START_TEST(a_block_may_outlast_a_session_or_begin_in_a_pause)
{
    start_session(PROF_OPTIONS(PROBED));
    PROFILE_LABEL("first", "session");
    stop_session();
    start_session(PROF_OPTIONS(PROBED));
    prof_pause();
    probe_under("only", "paused");
    PROFILE_LABEL("began", "paused");
    prof_resume();
    probe();
    const prof_profile *profile = stop_session();
    ck_assert_uint_eq(PROBES(profile, .label = {"first", "session"}, .also_label = {"began", "paused"}), 1);
    ck_assert_uint_eq(profile->durations_count, 0);
}

static void label_many(const char *key_format, const char *value_format, int count)
{
    for (int number = 0; number < count; number++) {
        char key[32], value[32];
        snprintf(key, sizeof key, key_format, number % (MAX_LABEL_KEYS + 10));
        snprintf(value, sizeof value, value_format, number);
        probe_under(key, value);
    }
}

START_TEST(values_are_bounded_in_each_session)
{
    for (int session = 0; session < 2; session++) {
        start_session(PROF_OPTIONS(PROBED));
        label_many("request", session ? "again %d" : "%d", MAX_VALUES_OF_KEY + 500);
        probe_under("route", "still fits");
        const prof_profile *profile = stop_session();
        ck_assert_uint_eq(PROBES(profile, .label = {"request", LABEL_OVERFLOW}), 500);
        ck_assert_uint_eq(blocks_of(profile, "request", LABEL_OVERFLOW), 500);
        ck_assert_uint_eq(PROBES(profile, .label = {"route", "still fits"}), 1);
        ck_assert(has_note(profile, "1000 values of one key"));
    }
}

static void *leak_under_labels(void *block)
{
    pthread_setname_np(pthread_self(), "leaker");
    PROFILE_LABEL("request", "leaked");
    PROFILE_LABEL("route", "old");
    *(void **)block = malloc(100);
    return NULL;
}

START_TEST(values_are_recycled_between_periods_unless_still_in_use)
{
    void *block;
    start_periods(PROF_OPTIONS(PROBED));
    pthread_join(start_thread(leak_under_labels, &block), NULL);
    PROFILE_LABEL("held", "throughout");
    for (int period = 0; period < 20; period++) {
        char format[32], last[32];
        snprintf(format, sizeof format, "%d.%%d", period);
        snprintf(last, sizeof last, "%d.899", period);
        label_many("request", format, 900);
        const prof_profile *profile = cut_period();
        ck_assert_uint_eq(PROBES(profile, .label = {"request", LABEL_OVERFLOW}), 0);
        ck_assert_uint_eq(PROBES(profile, .label = {"request", last}, .also_label = {"held", "throughout"}), 1);
        ck_assert_uint_eq(blocks_of(profile, "request", last), 1);
        ck_assert_uint_eq(COST(profile, LIVE_BYTES, .thread = "leaker", .label = {"request", "leaked"},
                               .also_label = {"route", "old"}),
                          100);
    }
    free(block);
    prof_discard();
}

static _Atomic int churners;

/* Each value comes back now and then, perhaps just as it is being recycled. It names the size of its block. */
static void *churn_labels(void *unused)
{
    for (int round = 0; round < 30000; round++) {
        char value[16];
        int size = 1 + round / 8 % 300;
        snprintf(value, sizeof value, "%d", size);
        PROFILE_LABEL("size", value);
        PROFILE_LABEL("inner", round % 2 ? "odd" : "even");
        void *volatile block = malloc((size_t)size);
        free(block);
    }
    churners--;
    return unused;
}

START_TEST(recycling_never_gives_a_record_another_label)
{
    start_periods(PROF_OPTIONS(PROBED));
    churners = 2;
    pthread_t threads[] = {start_thread(churn_labels, NULL), start_thread(churn_labels, NULL)};
    uint64_t blocks = 0, wrong = 0;
    for (bool is_last = false; !is_last;) {
        is_last = churners == 0;
        const prof_profile *profile = cut_period();
        for (uint64_t size = 1; size <= 300; size++) {
            char value[16];
            snprintf(value, sizeof value, "%d", (int)size);
            uint64_t count = COST(profile, ALLOC_COUNT, .label = {"size", value});
            blocks += count;
            wrong += COST(profile, ALLOC_BYTES, .label = {"size", value}) != count * size;
        }
    }
    pthread_join(threads[0], NULL);
    pthread_join(threads[1], NULL);
    prof_discard();
    ck_assert_uint_eq(wrong, 0);
    ck_assert_uint_eq(blocks, 2 * 30000);
}

START_TEST(keys_and_pairs_are_bounded)
{
    start_session(PROF_OPTIONS(PROBED));
    label_many("key %d", "%d", 100 * (MAX_LABEL_KEYS + 10));
    const prof_profile *profile = stop_session();
    ck_assert_uint_eq(PROBES(profile, .label = {LABEL_OVERFLOW, LABEL_OVERFLOW}), 100 * 10);
    ck_assert_uint_eq(PROBES(profile, .thread = NULL), 100 * (MAX_LABEL_KEYS + 10));
    ck_assert_uint_eq(profile->durations_count, MAX_LABELS + MAX_LABEL_KEYS + 1);
}

START_TEST(combinations_are_bounded)
{
    start_session(PROF_OPTIONS(PROBED));
    for (int outer = 0; outer < 200; outer++) {
        char value[16];
        snprintf(value, sizeof value, "%d", outer);
        PROFILE_LABEL("outer", value);
        label_many("inner", "%d", 100);
    }
    const prof_profile *profile = stop_session();
    ck_assert_uint_eq(PROBES(profile, .label = {"inner", LABEL_OVERFLOW}), 200 * 100 - MAX_NESTED_SETS);
    ck_assert(has_note(profile, "16000 combinations"));
}

START_TEST(text_is_copied_cut_and_mended)
{
    char changing[] = "first", lengthy[2 * 200 + 1] = "";
    for (size_t at = 0; at < 2 * 200; at += 2)
        memcpy(lengthy + at, "é", sizeof "é");
    prof_start(&PROF_OPTIONS(PROBED, .output = "odd.pb.gz"));
    {
        errno = EILSEQ;
        PROFILE_LABEL("copied", changing);
        changing[0] = 'F';
        probe();
    }
    ck_assert_int_eq(errno, EILSEQ);
    probe_under("long", lengthy);
    probe_under("markup", "<b>\"a\";b=c</b>");
    probe_under("broken", "line\nend\xff");
    probe_under("none", NULL);
    probe_under(NULL, "none");
    probe_under("thread", "mine");
    ck_assert_int_eq(prof_stop(), PROF_OK);

    const prof_profile *profile = load_profile("odd.pb.gz");
    lengthy[MAX_VALUE_BYTES - 1] = '\0';
    ck_assert_uint_eq(PROBES(profile, .label = {"copied", "first"}), 1);
    ck_assert_uint_eq(PROBES(profile, .label = {"long", lengthy}), 1);
    ck_assert_uint_eq(PROBES(profile, .label = {"markup", "<b>\"a\";b=c</b>"}), 1);
    ck_assert_uint_eq(PROBES(profile, .label = {"thread", "mine"}), 1);
    ck_assert_uint_eq(PROBES(profile, .label = {"broken", NULL}), 6);
    ck_assert_uint_eq(blocks_of(profile, "none", ""), 1);
    ck_assert_uint_eq(blocks_of(profile, "", "none"), 1);
}

static sigjmp_buf landing;

static KEPT void jump_out(bool with_mask)
{
    PROFILE_LABEL("inner", "jumps");
    if (with_mask)
        siglongjmp(landing, 1);
    longjmp(landing, 1);
}

START_TEST(longjmp_ends_the_blocks_that_it_leaves)
{
    start_session(PROF_OPTIONS(PROBED));
    {
        PROFILE_LABEL("outer", "stays");
        if (sigsetjmp(landing, _i) == 0)
            jump_out(_i);
        probe();
    }
    const prof_profile *profile = stop_session();
    ck_assert_uint_eq(PROBES(profile, .label = {"outer", "stays"}, .also_label = {"inner", NULL}), 1);
    ck_assert_uint_eq(blocks_of(profile, "inner", "jumps"), 1);
}

START_TEST(blocks_beside_a_setjmp_do_not_pile_up)
{
    start_session(PROF_OPTIONS(PROBED));
    {
        PROFILE_LABEL("outer", "stays");
        for (volatile int round = 0; round < 1000; round++) {
            if (setjmp(landing) == 0) {
                PROFILE_LABEL("beside", round % 2 ? "odd" : "even");
                probe();
                jump_out(false);
            }
        }
    }
    probe();
    const prof_profile *profile = stop_session();
    ck_assert_uint_eq(PROBES(profile, .label = {"beside", "odd"}, .also_label = {"outer", "stays"}), 500);
    ck_assert_uint_eq(PROBES(profile, .label = {"beside", NULL}, .also_label = {"outer", NULL}), 1);
}

static void call_plainly(void (*function)(void))
{
    function();
}

START_TEST(an_exception_ends_the_blocks_that_it_leaves)
{
    start_session(PROF_OPTIONS(PROBED));
    catch_under_labels(call_plainly, probe);
    const prof_profile *profile = stop_session();
    ck_assert_uint_eq(PROBES(profile, .label = {"outer", "caught"}, .also_label = {"inner", NULL}), 1);
    ck_assert_uint_eq(blocks_of(profile, "inner", "thrown"), 1);
}

/* Built without -fexceptions, so its cleanup is skipped. */
static KEPT void call_under_label(void (*function)(void))
{
    PROFILE_LABEL("skipped", "in C");
    function();
}

START_TEST(a_block_that_an_exception_skips_ends_with_the_one_around_it)
{
    start_session(PROF_OPTIONS(PROBED));
    catch_under_labels(call_under_label, probe);
    probe();
    ck_assert_uint_eq(PROBES(stop_session(), .label = {"outer", NULL}, .also_label = {"skipped", NULL}), 1);
}

static void *probe_and_exit(void *unused)
{
    probe();
    PROFILE_LABEL("thread's", "own");
    pthread_exit(unused);
}

START_TEST(labels_belong_to_one_thread_and_end_with_it)
{
    start_session(PROF_OPTIONS(PROBED));
    PROFILE_LABEL("starter's", "own");
    pthread_join(start_thread(probe_and_exit, NULL), NULL);
    const prof_profile *profile = stop_session();
    ck_assert_uint_eq(PROBES(profile, .label = {"starter's", NULL}), 1);
    ck_assert_uint_eq(blocks_of(profile, "thread's", "own"), 1);
}

START_TEST(a_child_keeps_the_open_blocks_and_no_durations)
{
    start_session(PROF_OPTIONS(PROBED));
    probe_under("ended", "in the parent");
    PROFILE_LABEL("open", "at the fork");
    pid_t child = fork();
    if (child == 0) {
        start_session(PROF_OPTIONS(PROBED));
        probe();
        const prof_profile *profile = stop_session();
        _exit(PROBES(profile, .label = {"open", "at the fork"}) != 1 || profile->durations_count != 0);
    }
    assert_child_succeeds(child);
    ck_assert_uint_eq(blocks_of(stop_session(), "ended", "in the parent"), 1);
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("labels");
    TCase *tests = add_case(suite, "blocks");
    tcase_add_test(tests, labels_nest_and_an_inner_value_hides_an_outer);
    tcase_add_test(tests, nesting_may_be_deep_in_recursion);
    tcase_add_test(tests, a_label_is_no_session_and_rests_without_one);
    tcase_add_test(tests, a_block_may_outlast_a_session_or_begin_in_a_pause);
    tcase_add_test(tests, values_are_bounded_in_each_session);
    tcase_add_test(tests, values_are_recycled_between_periods_unless_still_in_use);
    tcase_add_test(tests, recycling_never_gives_a_record_another_label);
    tcase_add_test(tests, keys_and_pairs_are_bounded);
    tcase_add_test(tests, combinations_are_bounded);
    tcase_add_test(tests, text_is_copied_cut_and_mended);
    tcase_add_loop_test(tests, longjmp_ends_the_blocks_that_it_leaves, 0, 2);
    tcase_add_test(tests, blocks_beside_a_setjmp_do_not_pile_up);
    tcase_add_test(tests, an_exception_ends_the_blocks_that_it_leaves);
    tcase_add_test(tests, a_block_that_an_exception_skips_ends_with_the_one_around_it);
    tcase_add_test(tests, labels_belong_to_one_thread_and_end_with_it);
    tcase_add_test(tests, a_child_keeps_the_open_blocks_and_no_durations);
    add_reach_tests(add_case(suite, "reach"));
    return suite;
}
