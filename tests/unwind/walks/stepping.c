/*
 * A walk at every instruction, through prologues, epilogues, the PLT, the lazy binder and the vDSO. The trap flag
 * raises a signal after each one, and the calls and returns seen on the way say what the stack must be.
 */
#include "tests/unwind/walks/walks.h"

#if defined(__x86_64__) && !IS_SANITIZED
#include <dlfcn.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define TRAP_FLAG 0x100

extern void *__libc_stack_end;

static struct trace outer; /* of the function that is stepped through */
static struct {
    uintptr_t sp;
    uintptr_t return_address;
} calls[TRACE_MAX];
static size_t call_count;
static uintptr_t last_pc, last_sp;
static volatile bool is_stepping, checks_callers, is_inferring;
static volatile size_t steps, inferred_walks, cut_walks;

static void follow_calls(uintptr_t pc, uintptr_t sp)
{
    uintptr_t top = *(const uintptr_t *)sp;
    while (call_count > 0 && calls[call_count - 1].sp < sp)
        call_count--;
    if (sp == last_sp - 8 && top - last_pc >= 2 && top - last_pc <= 8 && top != pc) {
        calls[call_count].sp = sp;
        calls[call_count++].return_address = top;
    }
    last_pc = pc;
    last_sp = sp;
}

/* A stack may be cut, but what it shows is true. */
static void check_inferred(struct trace *actual, const struct trace *expected)
{
    struct trace shown = *expected;
    if (actual->frames[actual->depth - 1] == CODE_TRUNCATED && actual->depth <= shown.depth) {
        shown.depth = --actual->depth;
        cut_walks++;
    }
    inferred_walks += take_inferred(actual);
    expect_same(actual, &shown, 0);
}

static void on_step(int number, siginfo_t *info, void *argument)
{
    (void)number, (void)info;
    greg_t *registers = ((ucontext_t *)argument)->uc_mcontext.gregs;
    follow_calls((uintptr_t)registers[REG_RIP], (uintptr_t)registers[REG_RSP]);
    if (!is_stepping)
        registers[REG_EFL] &= ~TRAP_FLAG;

    struct trace expected = {.depth = 1, .frames = {code_at(last_pc)}};
    for (size_t i = call_count; i > 0; i--)
        expected.frames[expected.depth++] = code_at(calls[i - 1].return_address - 1);
    for (size_t i = 1; i < outer.depth; i++)
        expected.frames[expected.depth++] = outer.frames[i];
    for (int pass = 0; pass < 2; pass++) {
        struct trace actual;
        actual.depth = unwind_signal(argument, actual.frames, TRACE_MAX);
        if (is_inferring)
            check_inferred(&actual, &expected);
        else if (checks_callers || !is_whole(&actual))
            expect_same(&actual, &expected, 0);
    }
    if (checks_callers && !is_inferring) {
        struct trace copied;
        trace_snapshot(&copied, argument, (uintptr_t)__libc_stack_end - last_sp);
        expect_same(&copied, &expected, 0);
    }
    steps++;
}

static void begin_stepping(int number, siginfo_t *info, void *argument)
{
    (void)number, (void)info;
    greg_t *registers = ((ucontext_t *)argument)->uc_mcontext.gregs;
    follow_calls((uintptr_t)registers[REG_RIP], (uintptr_t)registers[REG_RSP]);
    registers[REG_EFL] |= TRAP_FLAG;
    handle_signal(SIGTRAP, on_step, 0);
}

KEPT static void step_through(void (*function)(void), bool with_callers)
{
    TRACE_HERE(&outer);
    checks_callers = with_callers;
    is_stepping = true;
    handle_signal(SIGTRAP, begin_stepping, 0);
    __asm__ volatile("int3" : : : "memory");
    function();
    is_stepping = false;
    EXPECT(steps > 20);
}

KEPT static void do_nothing(void)
{
}

static void run_shapes(void)
{
    call_through_every_shape(do_nothing);
}

TEST(stepping_through_every_shape)
{
    step_through(run_shapes, true);
}

static uintptr_t decoy;

KEPT static void keep_return_address(void)
{
    decoy = (uintptr_t)__builtin_return_address(0);
}

static void run_bare_shapes(void)
{
    for (size_t i = 0; i < sizeof bare_shapes / sizeof *bare_shapes; i++)
        bare_shapes[i](keep_return_address);
    for (size_t i = 0; i < sizeof assembly_shapes / sizeof *assembly_shapes; i++)
        assembly_shapes[i](do_nothing, decoy);
}

TEST(stepping_through_code_without_unwind_data)
{
    is_inferring = true;
    step_through(run_bare_shapes, true);
    ck_assert_uint_gt(inferred_walks, 1000);
    ck_assert_uint_le(cut_walks, inferred_walks / 100);
}

#ifndef IS_STATIC
static void (*factorial)(void *result, unsigned long number);

static void multiply(void)
{
    struct {
        int allocated, size;
        void *limbs;
    } result = {0};
    factorial(&result, 300);
}

/* gcc needs this library, so it is there. Its assembly has no unwind data. */
TEST(stepping_through_gmp)
{
    factorial = (void (*)(void *, unsigned long))dlsym(dlopen("libgmp.so.10", RTLD_NOW), "__gmpz_fac_ui");
    EXPECT(factorial);
    is_inferring = true;
    step_through(multiply, true);
    ck_assert_uint_gt(inferred_walks, 1000);
    ck_assert_uint_le(cut_walks, inferred_walks / 100);
}
#endif

/* Nothing else here calls these, so each is bound lazily. */
static void call_libc(void)
{
    static char text[32] = "12";
    KEEP(strtol(text, NULL, 8));
    KEEP(strspn(text, text + 1));
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    KEEP(time(NULL));
}

TEST(stepping_through_plt_binder_and_vdso)
{
    step_through(call_libc, true);
}

static void jump_back(void)
{
    jmp_buf place;
    if (_setjmp(place) == 0)
        _longjmp(place, 1);
}

/* Halfway through a longjmp, the caller is already the place that it goes to. */
TEST(stepping_through_longjmp)
{
    step_through(jump_back, false);
}
#else
TEST(stepping)
{
    skip_if(IS_SANITIZED, "a sanitizer makes the code too slow");
    skip_if(true, "it needs x86-64");
}
#endif
