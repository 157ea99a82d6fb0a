#include <errno.h>
#include <execinfo.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/unwind/walks/walks.h"
#include "unwind/cpu.h"

#define TESTS_MAX 64

static const TTest *tests[TESTS_MAX];
static size_t test_count;

void enlist(const TTest *test)
{
    if (test_count == TESTS_MAX)
        abort();
    tests[test_count++] = test;
}

void fail_at(const char *file, int line, const char *condition)
{
    ck_abort_msg("%s:%d: expected %s", file, line, condition);
    abort();
}

bool is_whole(const struct trace *trace)
{
    return code_module(trace->frames[trace->depth - 1]) != MODULE_MARKER;
}

bool take_inferred(struct trace *trace)
{
    bool is_inferred = trace->frames[trace->depth - 1] == CODE_INFERRED;
    trace->depth -= is_inferred;
    return is_inferred;
}

bool is_in(code_id code, const void *function)
{
    uintptr_t start = 0;
    uintptr_t end = 0;
    EXPECT(unwind_function_range((uintptr_t)function, &start, &end));
    return code - code_at(start) < end - start;
}

bool has_frame_in(const struct trace *trace, const void *function)
{
    for (size_t i = 0; i < trace->depth; i++)
        if (is_in(trace->frames[i], function))
            return true;
    return false;
}

static void print_trace(const char *title, const struct trace *trace)
{
    fprintf(stderr, "%s:", title);
    for (size_t i = 0; i < trace->depth; i++)
        fprintf(stderr, " %" PRIu32 "+%" PRIx64, code_module(trace->frames[i]), code_address(trace->frames[i]));
    fprintf(stderr, "\n");
}

void expect_same(const struct trace *actual, const struct trace *expected, size_t skipped)
{
    /* backtrace doesn't say which of its addresses are exact, so a frame may be one byte later. */
    bool is_same = actual->depth == expected->depth;
    for (size_t i = skipped; is_same && i < actual->depth; i++)
        is_same = actual->frames[i] - expected->frames[i] <= 1;
    if (!is_same) {
        print_trace("actual  ", actual);
        print_trace("expected", expected);
    }
    EXPECT(is_same);
}

KEPT void check_against_backtrace(void)
{
    void *addresses[TRACE_MAX];
    int count = backtrace(addresses, TRACE_MAX);
    struct trace expected = {0};
    for (int i = 0; i < count; i++) {
        code_id code = code_at((uintptr_t)addresses[i] - 1);
        if (expected.depth > 0 || is_in(code, check_against_backtrace)) /* a sanitizer adds a frame */
            expected.frames[expected.depth++] = code;
    }
    for (int pass = 0; pass < 2; pass++) {
        struct trace actual;
        errno = EDOM;
        TRACE_HERE(&actual);
        EXPECT(errno == EDOM && is_in(actual.frames[0], check_against_backtrace));
        expect_same(&actual, &expected, 1);
    }
}

UNSANITIZED void trace_snapshot(struct trace *trace, const ucontext_t *context, size_t size)
{
    uint64_t registers[CPU_REGISTERS + 1];
    for (unsigned number = 0; number < CPU_REGISTERS; number++)
        registers[cpu_perf_index(number)] = *(const uint64_t *)((uintptr_t)context + cpu_context_offset(number));
    registers[cpu_perf_pc_index()] = *(const uint64_t *)((uintptr_t)context + cpu_context_pc_offset());
    static uint8_t copy[1 << 18];
    EXPECT(size <= sizeof copy);
    copy_unsanitized(copy, (const uint8_t *)registers[cpu_perf_index(CPU_SP)], size);
    trace->depth = unwind_snapshot(&(struct stack_snapshot){registers, copy, size}, trace->frames, TRACE_MAX);
}

void handle_signal(int number, void (*handler)(int, siginfo_t *, void *), int flags)
{
    struct sigaction action = {.sa_sigaction = handler, .sa_flags = SA_SIGINFO | flags};
    EXPECT(sigaction(number, &action, NULL) == 0);
}

void run_in_thread(void *(*function)(void *), void *argument)
{
    pthread_t thread;
    EXPECT(pthread_create(&thread, NULL, function, argument) == 0 && pthread_join(thread, NULL) == 0);
}

void run_in_coroutine(void (*function)(void), void *stack, size_t size)
{
    ucontext_t caller = {0};
    ucontext_t coroutine;
    EXPECT(getcontext(&coroutine) == 0);
    coroutine.uc_stack = (stack_t){.ss_sp = stack, .ss_size = size};
    coroutine.uc_link = &caller;
    makecontext(&coroutine, function, 0);
    EXPECT(swapcontext(&caller, &coroutine) == 0);
}

void *map_stack(size_t size)
{
    size_t page = (size_t)getpagesize();
    char *start = mmap(NULL, size + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    EXPECT(start != MAP_FAILED && mprotect(start + page, size, PROT_READ | PROT_WRITE) == 0);
    return start + page;
}

Suite *test_suite(void)
{
    unwind_prepare();
    Suite *suite = suite_create("walks");
    TCase *walks = add_case(suite, "walks");
    for (size_t i = 0; i < test_count; i++)
        tcase_add_test(walks, tests[i]);
    return suite;
}
