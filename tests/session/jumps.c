/* Scopes that a failed assertion has left by longjmp. */
#include <setjmp.h>
#include <ucontext.h>

#include "prof.h"
#include "tests/session/cases.h"

static jmp_buf failed;
static prof_status last_start;

#define TEST(name, ...)                                      \
    __attribute__((noinline)) static void name(bool fails)   \
    {                                                        \
        PROFILE_SCOPE(#name ".prof", .status = &last_start); \
        __VA_ARGS__;                                         \
        if (fails)                                           \
            longjmp(failed, 1);                              \
    }

TEST(first, (void)0)
TEST(second, (void)0)

__attribute__((noinline)) static void deeper(bool fails)
{
    volatile char room[300] = {0};
    second(fails + room[0]);
    room[1] = 0;
}

static void do_nothing(void *fails)
{
    if (*(bool *)fails)
        longjmp(failed, 1);
}

static void by_call(bool fails)
{
    last_start = prof_call(&PROF_OPTIONS(.output = "call.prof"), do_nothing, &fails);
}

static void (*volatile const tests[])(bool) = {first, second, deeper, by_call};

__attribute__((noinline)) static void run_test(int test, bool fails)
{
    if (setjmp(failed) == 0)
        tests[test](fails);
}

START_TEST(the_next_scope_ends_one_that_was_left)
{
    static const char *const files[] = {"first.prof", "second.prof", "second.prof", "call.prof"};
    run_test(_i / 4, true);
    ck_assert(prof_is_running());
    last_start = PROF_ERR_IO;
    run_test(_i % 4, false);
    ck_assert_int_eq(last_start, PROF_OK);
    ck_assert(!prof_is_running() && file_exists(files[_i / 4]));
}
END_TEST

static prof_status inner_start;

TEST(nests, second(false), inner_start = last_start)

START_TEST(a_scope_that_is_still_open_is_not_ended)
{
    nests(false);
    ck_assert_int_eq(inner_start, PROF_ERR_RUNNING);
}
END_TEST

static ucontext_t scheduler, coroutine;

TEST(yields, swapcontext(&coroutine, &scheduler))

static void run_coroutine(void)
{
    yields(false);
}

START_TEST(nor_is_one_in_a_waiting_coroutine)
{
    char stack[256 * 1024];
    getcontext(&coroutine);
    coroutine.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    coroutine.uc_link = &scheduler;
    makecontext(&coroutine, run_coroutine, 0);
    swapcontext(&scheduler, &coroutine);
    first(false);
    ck_assert_int_eq(last_start, PROF_ERR_RUNNING);
    swapcontext(&scheduler, &coroutine);
    ck_assert(!prof_is_running() && file_exists("yields.prof"));
}
END_TEST

void add_jump_tests(Suite *suite)
{
    TCase *cases = add_case(suite, "jumps");
    tcase_add_loop_test(cases, the_next_scope_ends_one_that_was_left, 0, 16);
    tcase_add_test(cases, a_scope_that_is_still_open_is_not_ended);
    tcase_add_test(cases, nor_is_one_in_a_waiting_coroutine);
}
