/* Every way of leaving a timed call, or of looking through it. */
#include <execinfo.h>
#include <pthread.h>
#include <setjmp.h>
#include <ucontext.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>

#include "tests/probes/probes.h"

#ifdef __clang__
#define MAY_TAIL_CALL __attribute__((noinline, no_sanitize("address", "thread")))
#else
#define MAY_TAIL_CALL __attribute__((noipa, no_sanitize("address", "thread"), optimize("O2")))
#endif

static std::atomic<int> destroyed;
static volatile int touched;
static jmp_buf target;
static ucontext_t home, contexts[2];
static void *trace[64];
static int trace_depth;

struct Guard {
    ~Guard()
    {
        destroyed++;
    }
};

extern "C" {

KEPT void step_guarded(void (*step)())
{
    Guard guard;
    step();
}

KEPT void step_throws()
{
    throw 1;
}

KEPT void step_catches()
{
    try {
        step_guarded(step_throws);
    } catch (int) {
        touched = 1;
    }
}

KEPT void step_blocks()
{
    for (;;)
        pause();
}

KEPT void *step_thread(void *)
{
    Guard guard;
    step_guarded(step_blocks);
    return nullptr;
}

KEPT void step_jumps(int levels)
{
    if (levels == 0)
        longjmp(target, 1);
    if (levels > 0)
        step_jumps(levels - 1);
    touched = 1;
}

KEPT void step_recovers()
{
    if (!setjmp(target))
        step_jumps(3);
}

KEPT void step_yields(int which)
{
    swapcontext(&contexts[which], &home);
    touched = 1;
}

KEPT void step_sleeps()
{
    usleep(20000);
    touched = 1;
}

MAY_TAIL_CALL void step_passes_on()
{
    step_sleeps();
}

int step_odd(int number);

MAY_TAIL_CALL int step_even(int number)
{
    return number == 0 ? 1 : step_odd(number - 1);
}

MAY_TAIL_CALL int step_odd(int number)
{
    return number == 0 ? 0 : step_even(number - 1);
}

KEPT void step_traces()
{
    trace_depth = backtrace(trace, 64);
}

KEPT void step_computes()
{
    COMPUTE_US(50000);
}

KEPT void outside_steps(void (*step)())
{
    step_guarded(step);
}
}

START_TEST(an_exception_passes_through)
{
    start_probes("step_*", true);
    for (int round = 0; round < 100; round++)
        step_catches();
    stop_probes();
    ck_assert_int_eq(destroyed, 100);
    ck_assert(calls_of("step_throws") == 100 && timed_calls_of("step_throws") == 0);
    ck_assert_uint_eq(timed_calls_of("step_catches"), 100);
}
END_TEST

START_TEST(cancellation_runs_every_destructor)
{
    start_probes("step_*", true);
    pthread_t thread;
    void *result;
    ck_assert_int_eq(pthread_create(&thread, nullptr, step_thread, nullptr), 0);
    pthread_cancel(thread);
    pthread_join(thread, &result);
    stop_probes();
    ck_assert(result == PTHREAD_CANCELED && destroyed == 2);
    ck_assert_uint_eq(calls_of("step_blocks"), 1);
}
END_TEST

START_TEST(longjmp_leaves_nothing_behind)
{
    start_probes("step_*", true);
    for (int round = 0; round < CALLS; round++)
        step_recovers();
    stop_probes();
    ck_assert(calls_of("step_jumps") == uint64_t{4} * CALLS && timed_calls_of("step_jumps") == 0);
    ck_assert_uint_eq(timed_calls_of("step_recovers"), CALLS);
}
END_TEST

START_TEST(a_single_call_without_a_duration_is_noted)
{
    start_probes("step_jumps", true);
    for (int round = 1; round < CALLS; round++)
        step_jumps(-1);
    if (!setjmp(target))
        step_jumps(0);
    stop_probes();
    assert_written("text", "1 of 1000 probed calls have no duration");
}
END_TEST

static void run_coroutine(int which)
{
    for (;;)
        step_yields(which);
}

static void *resume_both(void *)
{
    for (ucontext_t &context : contexts)
        swapcontext(&home, &context);
    return nullptr;
}

static void make_coroutine(int which)
{
    static char stacks[2][256 << 10];
    getcontext(&contexts[which]);
    contexts[which].uc_stack = {stacks[which], 0, sizeof stacks[which]};
    makecontext(&contexts[which], reinterpret_cast<void (*)()>(run_coroutine), 1, which);
}

START_TEST(coroutines_take_turns_and_change_threads)
{
    make_coroutine(0);
    make_coroutine(1);
    start_probes("step_yields", true);
    for (int round = 0; round < 10; round++) {
        resume_both(nullptr);
        pthread_t thread;
        pthread_create(&thread, nullptr, resume_both, nullptr);
        pthread_join(thread, nullptr);
    }
    stop_probes();
    ck_assert_uint_eq(calls_of("step_yields"), 40);
    ck_assert_uint_eq(timed_calls_of("step_yields"), 38);
}
END_TEST

START_TEST(a_tail_call_is_part_of_its_caller)
{
    start_probes("step_*", true);
    uint64_t began = wall_ns();
    step_passes_on();
    uint64_t took = wall_ns() - began;
    int is_even = step_even(1000);
    stop_probes();
    for (const char *function : {"step_passes_on", "step_sleeps"})
        ck_assert(longest_ns_of(function) > 19500000 && longest_ns_of(function) < took + took / 50);
    ck_assert(is_even && calls_of("step_even") == 501 && calls_of("step_odd") == 500);
}
END_TEST

START_TEST(backtrace_finds_every_caller)
{
    void *plain[64];
    int plain_depth = 0;
    for (volatile int round = 0; round < 2; round = round + 1) {
        std::copy(trace, trace + (plain_depth = trace_depth), plain);
        if (round == 1)
            start_probes("step_*", true);
        outside_steps(step_traces);
    }
    stop_probes();
    ck_assert_int_eq(trace_depth, plain_depth + 4);
    /* The third caller is this test, whose call the compiler may have copied. */
    for (int index = 0; index < plain_depth; index++)
        ck_assert(index == 3 || std::count(trace, trace + trace_depth, plain[index]) > 0);
}
END_TEST

START_TEST(samples_have_whole_stacks)
{
    start_probes("step_*", true);
    outside_steps(step_computes);
    stop_probes();
    ck_assert_uint_gt(samples_under("step_computes", nullptr), 0);
    ck_assert_uint_eq(samples_under("step_computes", "main"), samples_under("step_computes", nullptr));
    ck_assert_uint_eq(samples_under("step_computes", "outside_steps"), samples_under("step_computes", nullptr));
    ck_assert_uint_eq(samples_under("return_stubs", nullptr), 0);
}
END_TEST

void add_return_tests(TCase *tests)
{
    tcase_add_test(tests, an_exception_passes_through);
    tcase_add_test(tests, cancellation_runs_every_destructor);
    tcase_add_test(tests, longjmp_leaves_nothing_behind);
    tcase_add_test(tests, a_single_call_without_a_duration_is_noted);
    tcase_add_test(tests, coroutines_take_turns_and_change_threads);
    tcase_add_test(tests, a_tail_call_is_part_of_its_caller);
    tcase_add_test(tests, backtrace_finds_every_caller);
    tcase_add_test(tests, samples_have_whole_stacks);
}
