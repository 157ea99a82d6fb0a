/* collect=instructions, on routines whose instructions can be counted by reading them. */
#include <errno.h>
#include <setjmp.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "prof_test.h"
#include "tests/instructions/cases.h"
#include "tests/support/sessions.h"
#include "tests/support/work.h"

#define COUNTING PROF_OPTIONS(.collect = PROF_COLLECT_INSTRUCTIONS)

#ifdef __x86_64__

#define ROUTINE(name, body)                                                                    \
    __asm__(".pushsection .text; .type " #name ", @function; " #name ": .cfi_startproc; " body \
            "; ret; .cfi_endproc; .size " #name ", . - " #name "; .popsection")

void counts_down(long rounds), counts_down_with_vectors(long rounds), asks_the_kernel(void), calls_libc(void);
void fills(char *to, long unused, long also_unused, long size), stores(char *to);
ROUTINE(counts_down, "1: dec %rdi; jnz 1b");
ROUTINE(counts_down_with_vectors, "1: pxor %xmm0, %xmm0; dec %rdi; jnz 1b");
ROUTINE(asks_the_kernel, "mov $110, %eax; syscall; mov $110, %eax; syscall");
ROUTINE(calls_libc, "push %rax; .cfi_adjust_cfa_offset 8; call getpgrp@PLT; pop %rax; .cfi_adjust_cfa_offset -8");
ROUTINE(fills, "mov $7, %al; rep stosb");
ROUTINE(stores, "movb $7, (%rdi)");

#define INSTRUCTIONS(profile, name) COST(profile, INSTRUCTIONS, .function = #name)

static void assert_refused(const prof_profile *profile, const char *cause)
{
    ck_assert_int_eq(prof_budget_le(profile, NULL, PROF_METRIC_INSTRUCTIONS, 1000000000), PROF_ERR_UNAVAILABLE);
    ck_assert_contains(prof_last_error(), cause);
}

START_TEST(each_function_has_its_exact_count)
{
    char bytes[300] = {0};
    start_session(COUNTING);
    counts_down(400000);
    counts_down_with_vectors(100);
    asks_the_kernel();
    fills(bytes, 0, 0, 200);
    const prof_profile *profile = stop_session();
    ck_assert_uint_eq(INSTRUCTIONS(profile, counts_down), 800001);
    ck_assert_uint_eq(INSTRUCTIONS(profile, counts_down_with_vectors), 301);
    ck_assert_uint_eq(INSTRUCTIONS(profile, asks_the_kernel), 5);
    ck_assert_uint_eq(INSTRUCTIONS(profile, fills), 202);
    ck_assert_uint_eq(strlen(bytes), 200);
    ck_assert_prof_le(profile, "counts_down", PROF_METRIC_INSTRUCTIONS, 800001);
    ck_assert_int_eq(prof_budget_le(profile, "counts_down", PROF_METRIC_INSTRUCTIONS, 800000), PROF_ERR_OVER_BUDGET);
}
END_TEST

static uint64_t total_of(void (*function)(void), uint32_t also)
{
    start_session(PROF_OPTIONS(.collect = PROF_COLLECT_INSTRUCTIONS | also, .heap_interval = 1));
    function();
    return COST(stop_session(), INSTRUCTIONS, EVERYTHING);
}

START_TEST(lazy_binding_is_left_out)
{
    uint64_t first = total_of(calls_libc, 0);
    ck_assert_uint_eq(first, total_of(calls_libc, 0));
    ck_assert_uint_lt(first, 100);
}
END_TEST

static void asserts_and_calls_the_profiler(void)
{
    for (volatile int i = 0; i < 10; i++)
        ck_assert_int_lt(i, 10);
    prof_pause();
    counts_down(1000);
    prof_resume();
    prof_flush();
    PROFILE_LABEL("key", "value");
}

START_TEST(check_the_profiler_and_pauses_are_left_out)
{
    ck_assert_uint_lt(total_of(asserts_and_calls_the_profiler, 0), 600);
}
END_TEST

static int compare(const void *one, const void *other)
{
    return *(const int *)one - *(const int *)other;
}

static void sorts(void)
{
    static int items[200];
    for (int i = 0; i < 200; i++)
        items[i] = i * 7919 % 200;
    qsort(items, 200, sizeof *items, compare);
    for (int i = 0; i < 200; i++)
        if (items[i] != i)
            abort();
    struct timespec now;
    syscall(SYS_clock_gettime, CLOCK_MONOTONIC, &now);
}

static volatile sig_atomic_t signals;

static void count_signal(int number)
{
    signals += number != 0;
}

START_TEST(signals_and_samples_change_nothing)
{
    skip_if(IS_SANITIZED, "a sanitizer makes the code too slow");
    uint64_t quiet = total_of(sorts, 0);
    signal(SIGALRM, count_signal);
    ualarm(200, 200);
    for (int run = 0; run < 10; run++)
        ck_assert_uint_eq(total_of(sorts, run % 2 ? PROF_COLLECT_TIME : 0), quiet);
    ualarm(0, 0);
    ck_assert_int_gt(signals, 10);
}
END_TEST

static void *report_mask(void *mask)
{
    counts_down(1000);
    pthread_sigmask(SIG_BLOCK, NULL, mask);
    return NULL;
}

START_TEST(threads_and_processes_start_as_usual)
{
    skip_if(IS_SANITIZED, "a sanitizer makes the code too slow");
    sigset_t all, seen, inherited;
    sigfillset(&all);
    pid_t spawned;
    start_session(COUNTING);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    pthread_join(start_thread(report_mask, &inherited), NULL);
    pid_t forked = fork();
    if (forked == 0)
        _exit(!prof_is_running() && !report_mask(&seen) && sigismember(&seen, SIGTRAP) ? 0 : 1);
    int error = posix_spawnp(&spawned, "true", NULL, NULL, (char *[]){"true", NULL}, environ);
    counts_down(10);
    const prof_profile *profile = stop_session();
    ck_assert_uint_eq(INSTRUCTIONS(profile, counts_down), 21);
    ck_assert(is_exact(profile, PROF_METRIC_INSTRUCTIONS));
    pthread_sigmask(SIG_UNBLOCK, &all, &seen);
    ck_assert(sigismember(&seen, SIGTRAP) && sigismember(&inherited, SIGTRAP));
    ck_assert_int_eq(error, 0);
    assert_child_succeeds(forked);
    assert_child_succeeds(spawned);
}
END_TEST

static char *guarded;
static sigjmp_buf escape;

static void open_page(int number)
{
    count_signal(number);
    mprotect(guarded, 1, PROT_READ | PROT_WRITE); /* NOLINT(bugprone-signal-handler): a bare system call */
}

START_TEST(a_fault_reaches_the_program_and_errno_is_its_own)
{
    guarded = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    signal(SIGSEGV, open_page);
    start_session(COUNTING);
    stores(guarded);
    mprotect(guarded, 1, PROT_READ);
    close(-1);
    stores(guarded + 1);
    int error = *(volatile int *)&errno;
    const prof_profile *profile = stop_session();
    ck_assert(signals == 1 && guarded[1] == 7 && error == EBADF);
    ck_assert_uint_eq(INSTRUCTIONS(profile, stores), 4);
}
END_TEST

START_TEST(past_a_limit_the_work_goes_on_and_the_budget_refuses)
{
    start_session(COUNTING);
    (_i ? counts_down : counts_down_with_vectors)(100000000);
    assert_refused(stop_session(), "run it with --instructions");
}
END_TEST

static void jump_out(int number)
{
    siglongjmp(escape, number);
}

START_TEST(a_jump_out_of_a_handler_is_noticed)
{
    signal(SIGUSR1, jump_out);
    start_session(COUNTING);
    if (!sigsetjmp(escape, 1))
        raise(SIGUSR1);
    assert_refused(stop_session(), "jumped out of a signal handler");
}
END_TEST

START_TEST(the_program_keeps_its_own_traps)
{
    start_session(COUNTING);
    signal(SIGTRAP, count_signal);
    raise(SIGTRAP);
    assert_refused(stop_session(), "handler for SIGTRAP");
    ck_assert_int_eq(signals, 1);
    ck_assert_int_eq(prof_start(&COUNTING), PROF_ERR_UNAVAILABLE);
    ck_assert_contains(prof_last_error(), "handles or ignores SIGTRAP");
}
END_TEST

START_TEST(a_breakpoint_still_kills)
{
    start_session(COUNTING);
    __asm__ volatile("int3");
}
END_TEST

static void *pause_and_resume(void *nothing)
{
    prof_pause();
    prof_resume();
    return nothing;
}

START_TEST(another_thread_cannot_resume_the_count)
{
    start_session(COUNTING);
    pthread_join(start_thread(pause_and_resume, NULL), NULL);
    assert_refused(stop_session(), "another thread resumed");
}
END_TEST

START_TEST(a_debugger_is_named)
{
    pid_t child = fork();
    if (child == 0)
        _exit(ptrace(PTRACE_TRACEME, 0, 0, 0) != 0 || prof_start(&COUNTING) != PROF_ERR_UNAVAILABLE ||
              !strstr(prof_last_error(), "debugger"));
    assert_child_succeeds(child);
}
END_TEST

static void add_tests(TCase *tests)
{
    tcase_add_test(tests, each_function_has_its_exact_count);
    tcase_add_test(tests, lazy_binding_is_left_out);
    tcase_add_test(tests, check_the_profiler_and_pauses_are_left_out);
    tcase_add_test(tests, signals_and_samples_change_nothing);
    tcase_add_test(tests, threads_and_processes_start_as_usual);
    tcase_add_test(tests, a_fault_reaches_the_program_and_errno_is_its_own);
    tcase_add_loop_test(tests, past_a_limit_the_work_goes_on_and_the_budget_refuses, 0, 2);
    tcase_add_test(tests, a_jump_out_of_a_handler_is_noticed);
    tcase_add_test(tests, the_program_keeps_its_own_traps);
    tcase_add_test_raise_signal(tests, a_breakpoint_still_kills, SIGTRAP);
    tcase_add_test(tests, another_thread_cannot_resume_the_count);
    tcase_add_test(tests, a_debugger_is_named);
    add_interpreter_tests(tests);
}

#else

START_TEST(another_processor_is_named)
{
    ck_assert_int_eq(prof_start(&COUNTING), PROF_ERR_UNAVAILABLE);
    ck_assert_contains(prof_last_error(), "only on x86-64");
}
END_TEST

static void add_tests(TCase *tests)
{
    tcase_add_test(tests, another_processor_is_named);
}

#endif

Suite *test_suite(void)
{
    Suite *suite = suite_create("instructions");
    add_tests(add_case(suite, "counts"));
    return suite;
}
