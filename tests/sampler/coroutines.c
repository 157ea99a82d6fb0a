/* Threads that are on a coroutine's small stack before the session starts. */
#include <stdatomic.h>
#include <ucontext.h>
#include <unistd.h>

#include "tests/support/sessions.h"
#include "tests/support/support.h"
#include "tests/support/work.h"

static struct {
    char neighbour[16384];
    char stack[IS_SANITIZED ? 65536 : 2048];
} memory;

static atomic_bool is_inside, may_leave;

KEPT static void spin_in_coroutine(void)
{
    is_inside = true;
    while (!may_leave)
        continue;
}

KEPT static void work_under_label(void)
{
    PROFILE_LABEL("came", "by");
    COMPUTE_US(60000);
}

static void *run_older_thread(void *unused)
{
    ucontext_t home, coroutine;
    getcontext(&coroutine);
    coroutine.uc_stack = (stack_t){.ss_sp = memory.stack, .ss_size = sizeof memory.stack};
    coroutine.uc_link = &home;
    makecontext(&coroutine, spin_in_coroutine, 0);
    swapcontext(&home, &coroutine);
    work_under_label();
    return unused;
}

START_TEST(an_older_thread_gets_no_signal_until_it_has_a_stack_of_ours)
{
    static const prof_engine engines[] = {PROF_ENGINE_AUTO, PROF_ENGINE_TIMER, PROF_ENGINE_ITIMER};
    pthread_t older = start_thread(run_older_thread, NULL);
    while (!is_inside)
        usleep(1000);
    start_session(PROF_OPTIONS(.mode = PROF_MODE_SAMPLE, .engine = engines[_i]));
    usleep(60000);
    may_leave = true;
    pthread_join(older, NULL);
    const prof_profile *profile = stop_session();
    ck_assert_mem_eq(memory.neighbour, (char[sizeof memory.neighbour]){0}, sizeof memory.neighbour);
    ck_assert_uint_gt(COST(profile, SAMPLES, .function = "work_under_label"), 0);
    ck_assert(COST(profile, SAMPLES, .function = "spin_in_coroutine") > 0 || has_note(profile, "coroutines"));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("coroutines");
    tcase_add_loop_test(add_case(suite, "coroutines"), an_older_thread_gets_no_signal_until_it_has_a_stack_of_ours, 0,
                        3);
    return suite;
}
