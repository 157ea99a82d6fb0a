/* A user's suite, whose tests end in every way. fixture.py runs one case at a time, and looks at what is left. */
#include <check.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "prof_test.h"
#include "tests/support/work.h"
#include "tests/testing/subjects/subjects.h"

/* An allocation is recorded for certain, unlike a sample. */
#define EXACT_HEAP .collect = PROF_COLLECT_HEAP, .heap_interval = 1

KEPT static void before(void)
{
    allocate(1, 8);
}

KEPT static void within(void)
{
    allocate(1, 8);
}

KEPT static void after(void)
{
    allocate(1, 8);
}

#define DEFINE_TEST(name, ending) \
    START_TEST(name)              \
    {                             \
        before();                 \
        ending;                   \
    }                             \
    END_TEST

KEPT static int descend(int depth)
{
    volatile char room[1024];
    room[0] = (char)depth;
    return depth < 0 ? 0 : descend(depth + 1) + room[0];
}

static void hang(void)
{
    for (;;)
        pause();
}

static void fork_a_child(void)
{
    pid_t child = fork();
    if (child == 0)
        _exit(0);
    usleep(20000);
    after();
}

static void exceed_a_budget(void)
{
    prof_profile *profile;
    PROFILE_CALL(NULL, within(), .result = &profile, EXACT_HEAP);
    ck_assert_prof_no_allocs(profile);
}

static void fail_now(void)
{
    ck_abort_msg("as planned");
}

DEFINE_TEST(passes, after())
DEFINE_TEST(fails, fail_now())
DEFINE_TEST(moves, ck_assert_int_eq(chdir("/"), 0))
DEFINE_TEST(stops, ck_assert_int_eq(prof_stop(), PROF_OK))
DEFINE_TEST(forks, fork_a_child())
DEFINE_TEST(exits, exit(3))
DEFINE_TEST(exits_at_once, _Exit(4))
DEFINE_TEST(exits_quickly, quick_exit(5))
DEFINE_TEST(aborts, abort())
DEFINE_TEST(faults, kept_block = (void *)8; *(volatile char *)kept_block = 1)
DEFINE_TEST(overflows, descend(0))
DEFINE_TEST(raises, raise(SIGFPE))
DEFINE_TEST(hangs, hang())
DEFINE_TEST(hangs_in_a_scope, PROFILE_CALL("inner.folded", hang()))
DEFINE_TEST(has_a_scope, PROFILE_CALL("inner.folded", within(), EXACT_HEAP); after())
DEFINE_TEST(fails_in_a_scope, PROFILE_CALL("open.folded", (within(), fail_now()), EXACT_HEAP))
DEFINE_TEST(is_over_budget, exceed_a_budget())
DEFINE_TEST(loops, allocate(_i + 1, 8); ck_assert_int_ne(_i, 1))
DEFINE_TEST(is_slow_once, usleep(_i == 2 ? 700000 : 0))
DEFINE_TEST(computes, heavy(100))

static Suite *suite;

static TCase *case_of(const char *name, const TTest *const *tests)
{
    TCase *tcase = tcase_create(name);
    tcase_set_timeout(tcase, 60);
    suite_add_tcase(suite, tcase);
    for (; *tests; tests++)
        tcase_add_test(tcase, *tests);
    return tcase;
}

#define CASE(name, ...) case_of(name, (const TTest *const[]){__VA_ARGS__, NULL})

static void add_odd_names(void)
{
    static char long_name[1000];
    while (strlen(long_name) < 900)
        memcpy(long_name + strlen(long_name), "\u20ac", sizeof "\u20ac");
    const char *names[] = {"../up/100%n", "a.b", "a b", "", "-", "gr\u00fc\u00dfe", long_name};
    static TTest tests[sizeof names / sizeof *names];
    TCase *tcase = CASE("names", NULL);
    for (size_t index = 0; index < sizeof names / sizeof *names; index++) {
        tests[index] = (TTest){names[index], passes->fn, __FILE__, __LINE__};
        tcase_add_test(tcase, &tests[index]);
    }
    PROFILE_TCASE(tcase, EXACT_HEAP);
}

static void add_cases_with_other_fixtures(void)
{
    TCase *tcase = CASE("bad set-up", passes);
    PROFILE_TCASE(tcase, EXACT_HEAP);
    tcase_add_checked_fixture(tcase, fail_now, NULL);
    tcase = CASE("bad teardown", passes, moves);
    PROFILE_TCASE(tcase, EXACT_HEAP, .dir = getenv("HERE"));
    tcase_add_checked_fixture(tcase, NULL, fail_now);
    tcase = CASE("own fixture", passes);
    tcase_add_checked_fixture(tcase, within, within);
    PROFILE_TCASE(tcase, EXACT_HEAP);
}

static void add_cases(void)
{
    PROFILE_TCASE(CASE("ends", passes, fails, stops, forks, moves), EXACT_HEAP);
    TCase *tcase = CASE("dies", exits, exits_at_once, exits_quickly, aborts, faults, overflows);
    tcase_add_test_raise_signal(tcase, raises, SIGFPE);
    PROFILE_TCASE(tcase, EXACT_HEAP);
    PROFILE_TCASE(CASE("exits", exits), EXACT_HEAP);
    PROFILE_TCASE(CASE("aborts", aborts), EXACT_HEAP);
    PROFILE_TCASE(CASE("hangs", hangs), EXACT_HEAP);
    PROFILE_TCASE(CASE("hangs in a scope", hangs_in_a_scope), EXACT_HEAP);
    PROFILE_TCASE(CASE("scopes", has_a_scope, fails_in_a_scope, is_over_budget, passes), EXACT_HEAP);
    PROFILE_TCASE(CASE("defaults", computes));
    PROFILE_TCASE(CASE("bad folder", passes), .dir = "/dev/null/profiles");
    tcase = CASE("loops", NULL);
    tcase_add_loop_test(tcase, loops, 0, 3);
    PROFILE_TCASE(tcase, EXACT_HEAP);
    tcase = CASE("slow", NULL);
    tcase_add_loop_test(tcase, is_slow_once, 0, 4);
    PROFILE_TCASE(tcase, .min_duration = 600000000);
    for (int copy = 0; copy < 3; copy++)
        PROFILE_TCASE(CASE("twice", passes), EXACT_HEAP, .dir = copy == 2 ? "apart" : NULL);
    if (getenv("WITH_OUTPUT"))
        PROFILE_TCASE(CASE("output", passes), .output = "one.prof");
}

int main(void)
{
    suite = suite_create("fixture");
    add_cases();
    add_odd_names();
    add_cases_with_other_fixtures();
    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_VERBOSE);
    srunner_free(runner);
    struct sigaction action;
    sigaction(SIGABRT, NULL, &action);
    printf("running: %d, handler: %d\n", prof_is_running(), action.sa_handler != SIG_DFL);
    return 0;
}
