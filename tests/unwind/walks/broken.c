/* Stacks that can't be followed, and unwind data that needs more than the usual three registers. */
#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "runtime/random.h"
#include "tests/unwind/walks/walks.h"
#include "unwind/cpu.h"

#define STACK_SIZE ((size_t)64 * 1024)

/* Each calls `leaf`. The first two hide their epilogues behind a jump through a pointer. */
void with_no_way_out(leaf_function *leaf);
void with_frame_register(leaf_function *leaf, uintptr_t value);
void with_frame_in_other_register(leaf_function *leaf);
extern const char with_no_way_out_end[];

#ifdef __x86_64__
__asm__(".pushsection .text;" ASSEMBLY_LABEL(with_no_way_out)                                                     //
        "push %rbp; xor %ebp, %ebp; call *%rdi; lea 1f(%rip), %rax; sub %rbp, %rsp; jmp *%rax; 1: pop %rbp; ret;" //
        ASSEMBLY_LABEL(with_no_way_out_end) "nop;" ASSEMBLY_LABEL(with_frame_register)                            //
        ".cfi_startproc; push %rbp; mov %rsi, %rbp; .cfi_def_cfa %rbp, 16; .cfi_offset %rbp, -16;"
        "call *%rdi; lea 1f(%rip), %rax; jmp *%rax; 1: pop %rbp; ret; .cfi_endproc;" //
        ASSEMBLY_LABEL(with_frame_in_other_register)                                 //
        ".cfi_startproc; push %r13; .cfi_def_cfa_offset 16; .cfi_offset %r13, -16; mov %rsp, %r13;"
        ".cfi_def_cfa_register %r13; sub $64, %rsp; call *%rdi; mov %r13, %rsp; pop %r13; ret; .cfi_endproc;"
        ".popsection");
#else
__asm__(".pushsection .text; .balign 4;" ASSEMBLY_LABEL(with_no_way_out)                                   //
        "stp x29, x30, [sp, -16]!; mov x29, 0; blr x0; adr x1, 1f; br x1; 1: ldp x29, x30, [sp], 16; ret;" //
        ASSEMBLY_LABEL(with_no_way_out_end) "nop;" ASSEMBLY_LABEL(with_frame_register)                     //
        ".cfi_startproc; stp x29, x30, [sp, -16]!; mov x29, x1; .cfi_def_cfa x29, 16; .cfi_offset x29, -16;"
        ".cfi_offset x30, -8; blr x0; adr x1, 1f; br x1; 1: ldp x29, x30, [sp], 16; ret; .cfi_endproc;" //
        ASSEMBLY_LABEL(with_frame_in_other_register)                                                    //
        ".cfi_startproc; stp x20, x30, [sp, -16]!; mov x20, sp; .cfi_def_cfa x20, 16; .cfi_offset x20, -16;"
        ".cfi_offset x30, -8; sub sp, sp, 64; blr x0; mov sp, x20; ldp x20, x30, [sp], 16; ret; .cfi_endproc;"
        ".popsection");
#endif

static struct trace trace;

KEPT static void take_trace(void)
{
    errno = EDOM;
    TRACE_HERE(&trace);
    EXPECT(errno == EDOM);
}

static void expect_cut_after(size_t depth)
{
    EXPECT(trace.depth == depth + 1 && is_in(trace.frames[0], take_trace) && trace.frames[depth] == CODE_TRUNCATED);
}

TEST(code_that_shows_no_caller_cuts_the_stack)
{
    with_no_way_out(take_trace);
    expect_cut_after(2);
    EXPECT(trace.frames[1] > code_at((uintptr_t)with_no_way_out));
    EXPECT(trace.frames[1] < code_at((uintptr_t)with_no_way_out_end));
}

TEST(generated_code_that_shows_no_caller_cuts_the_stack)
{
    size_t size = (uintptr_t)with_no_way_out_end - (uintptr_t)with_no_way_out;
    char *code = memcpy(map_stack(STACK_SIZE), (const void *)with_no_way_out, size);
    EXPECT(mprotect(code, STACK_SIZE, PROT_READ | PROT_EXEC) == 0);
    __builtin___clear_cache(code, code + size);
    ((void (*)(leaf_function *))code)(take_trace);
    expect_cut_after(2);
    EXPECT(trace.frames[1] - (uintptr_t)code < size);
}

TEST(rubbish_in_the_frame_register_cuts_the_stack)
{
    uintptr_t guard = (uintptr_t)map_stack(STACK_SIZE) + STACK_SIZE;
    const uintptr_t values[] = {0, 1, 4096, UINTPTR_MAX, UINTPTR_MAX - 15, (uintptr_t)1 << 62, guard, guard - 12};
    for (size_t i = 0; i < 2 * sizeof values / sizeof *values; i++) {
        with_frame_register(take_trace, values[i / 2]);
        expect_cut_after(2);
    }
}

static char *upper_stack;

static void walk_into_upper_stack(void)
{
    with_frame_register(take_trace, (uintptr_t)upper_stack + STACK_SIZE - 256);
    expect_cut_after(2);
}

static void *unmap_a_stack_that_was_walked(void *unused)
{
    char *lower_stack = map_stack(2 * STACK_SIZE);
    upper_stack = lower_stack + STACK_SIZE;
    take_trace();
    run_in_coroutine(take_trace, upper_stack, STACK_SIZE);
    run_in_coroutine(take_trace, lower_stack, STACK_SIZE);
    run_in_coroutine(walk_into_upper_stack, lower_stack, STACK_SIZE);
    EXPECT(munmap(upper_stack, STACK_SIZE) == 0);
    run_in_coroutine(walk_into_upper_stack, lower_stack, STACK_SIZE);
    return unused;
}

TEST(unmapped_coroutine_stack_is_not_trusted)
{
    unmap_a_stack_that_was_walked(NULL);
    run_in_thread(unmap_a_stack_that_was_walked, NULL);
}

static void check_shapes(void)
{
    call_through_every_shape(check_against_backtrace);
}

TEST(frame_in_another_register_is_followed)
{
    with_frame_in_other_register(check_shapes);
}

static uintptr_t random_word(uint64_t *seed, const uintptr_t *stack)
{
    switch (random_below(seed, 4)) {
    case 0:
        return (uintptr_t)stack + random_below(seed, STACK_SIZE + 64);
    case 1:
        return (uintptr_t)call_through_every_shape - 1024 + random_below(seed, 8192);
    case 2:
        return (uintptr_t)&sigaction + random_below(seed, 65536) - 4096;
    default:
        return random_next(seed);
    }
}

static void set_register(ucontext_t *context, size_t offset, uintptr_t value)
{
    memcpy((char *)context + offset, &value, sizeof value);
}

TEST(random_registers_and_stacks_never_fault)
{
    uint64_t seed = 1;
    uintptr_t *stack = map_stack(STACK_SIZE);
    for (size_t i = 0; i < STACK_SIZE / sizeof *stack; i++)
        stack[i] = random_word(&seed, stack);
    for (int round = 0; round < 10000; round++) {
        ucontext_t context = {0};
        for (unsigned number = 0; number < CPU_REGISTERS; number++)
            set_register(&context, cpu_context_offset(number), random_word(&seed, stack));
        uintptr_t pc = random_word(&seed, stack);
        uintptr_t sp = (uintptr_t)stack + 8 * random_below(&seed, STACK_SIZE / 8 + 2);
        set_register(&context, cpu_context_pc_offset(), pc);
        set_register(&context, cpu_context_offset(CPU_SP), sp);
        trace.depth = unwind_signal(&context, trace.frames, TRACE_MAX);
        EXPECT(trace.depth >= 1 && trace.depth <= TRACE_MAX);
        EXPECT(trace.frames[0] == code_at(pc) || code_module(code_at(pc)) != MODULE_NONE);
        if (round % 100 == 0)
            EXPECT(unwind_blocked(pc, sp, trace.frames, TRACE_MAX) >= 1);
    }
}
