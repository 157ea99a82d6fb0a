/* Walks through code without unwind data, and to the start of fibres. stepping.c tries each instruction of such code.
 */
#include <string.h>
#include <sys/mman.h>

#include "tests/unwind/walks/walks.h"
#include "unwind/cpu.h"
#include "unwind/registered.h"

#define STACK_SIZE ((size_t)256 * 1024)
#define COUNT(array) (sizeof(array) / sizeof *(array))

static struct trace trace;

KEPT static void take_trace(void)
{
    TRACE_HERE(&trace);
    KEEP(0);
}

static uintptr_t decoy;

/* It leaves a true return address, of a call through a pointer, and frames that led from there to main. */
KEPT static void keep_return_address(void)
{
    decoy = cpu_strip_signature((uintptr_t)__builtin_return_address(0));
}

/* The trace is to be take_trace, `between` frames, the caller of this, and that one's callers. */
KEPT static void expect_callers(size_t between, bool is_inferred)
{
    struct trace expected;
    TRACE_HERE(&expected);
    EXPECT(take_inferred(&trace) == is_inferred && trace.depth == expected.depth + between);
    EXPECT(memcmp(trace.frames + between + 2, expected.frames + 2, (expected.depth - 2) * sizeof(code_id)) == 0);
    uintptr_t start = 0;
    EXPECT(unwind_function_range(cpu_strip_signature((uintptr_t)__builtin_return_address(0)), &start, &(uintptr_t){0}));
    EXPECT(is_in(trace.frames[between + 1], (const void *)start));
}

/* The last shape shows only its frame pointer, which might be that of the decoy's function. Then it is rightly cut. */
static uintptr_t decoy_for(size_t shape)
{
    return shape + 1 < COUNT(assembly_shapes) ? decoy : 0;
}

KEPT static void check_assembly(void)
{
    for (size_t i = 0; i < 2 * COUNT(assembly_shapes); i++) {
        assembly_shapes[i / 2](take_trace, decoy_for(i / 2));
        expect_callers(1, true);
    }
}

TEST(assembly_is_left_by_its_true_return_address_among_stale_ones)
{
    call_through_every_shape(keep_return_address);
    call_through_every_shape(check_assembly);
}

static bool go_on(const struct unwound_frame *frame, void *argument)
{
    (void)frame, (void)argument;
    return true;
}

KEPT static void expect_no_proof(void)
{
    EXPECT(!unwind_each(go_on, NULL));
}

TEST(the_tracers_walk_infers_nothing)
{
    for (size_t i = 0; i < COUNT(assembly_shapes); i++)
        assembly_shapes[i](expect_no_proof, 0);
}

static size_t depths[64], depth_count;

KEPT static void keep_depth(void)
{
    TRACE_HERE(&trace);
    take_inferred(&trace);
    EXPECT(is_whole(&trace) && depth_count < COUNT(depths));
    depths[depth_count++] = trace.depth;
}

/* Builds differ in their tail calls, and in nothing else. */
TEST(compiled_code_without_unwind_data_is_walked)
{
    call_through_every_shape(keep_depth);
    size_t count = depth_count;
    for (size_t build = 0; build < COUNT(bare_shapes); build++) {
        depth_count = count;
        bare_shapes[build](keep_depth);
        for (size_t i = 0; i < count; i++)
            EXPECT(depths[count + i] + 2 >= depths[i] && depths[count + i] <= depths[i] + 2);
    }
}

void with_wrong_unwind_data(leaf_function *leaf), without_frame_pointer(leaf_function *leaf);
void start_fibre(leaf_function *entry, void *stack_top, uintptr_t return_address);
void start_fibre_by_trampoline(leaf_function *entry, void *stack_top, uintptr_t unused);
void ends_fibre(void), ends_fibre_without_unwind_data(void);
extern const char generated_start[], generated_end[];

#ifdef __x86_64__
__asm__(".pushsection .text;" ASSEMBLY_LABEL(with_wrong_unwind_data) //
        ".cfi_startproc; push $0; call *%rdi; pop %rax; ret; .cfi_endproc;" ASSEMBLY_LABEL(
            ends_fibre) ".cfi_startproc; ud2; .cfi_endproc;"                                                    //
        ASSEMBLY_LABEL(without_frame_pointer) ASSEMBLY_LABEL(generated_start)                                   //
        "push %rax; call *%rdi; lea 1f(%rip), %rax; jmp *%rax; 1: pop %rax; ret;" ASSEMBLY_LABEL(generated_end) //
        ASSEMBLY_LABEL(start_fibre) "mov %rsi, %rsp; push %rdx; jmp *%rdi;"                                     //
        ASSEMBLY_LABEL(ends_fibre_without_unwind_data) "hlt;"                                                   //
        ASSEMBLY_LABEL(start_fibre_by_trampoline) "mov %rsi, %rsp; xor %ebp, %ebp; call *%rdi; ud2; .popsection");
#else
__asm__(".pushsection .text; .balign 4;" ASSEMBLY_LABEL(with_wrong_unwind_data) //
        ".cfi_startproc; stp xzr, x30, [sp, -16]!; .cfi_def_cfa_offset 16; .cfi_offset x30, -16; blr x0;"
        "ldp x0, x30, [sp], 16; ret; .cfi_endproc;" ASSEMBLY_LABEL(ends_fibre) ".cfi_startproc; brk 0; .cfi_endproc;" //
        ASSEMBLY_LABEL(without_frame_pointer) ASSEMBLY_LABEL(generated_start)                                         //
        "stp xzr, x30, [sp, -16]!; blr x0; adr x1, 1f; br x1; 1: ldp x0, x30, [sp], 16; ret;"                         //
        ASSEMBLY_LABEL(generated_end) ASSEMBLY_LABEL(start_fibre) "mov sp, x1; mov x30, x2; mov x16, x0; br x16;"     //
        ASSEMBLY_LABEL(ends_fibre_without_unwind_data) "brk 0;"                                                       //
        ASSEMBLY_LABEL(start_fibre_by_trampoline) "mov sp, x1; mov x29, 0; blr x0; brk 0; .popsection");
#endif

TEST(wrong_unwind_data_is_overruled)
{
    with_wrong_unwind_data(take_trace);
    expect_callers(1, true);
    KEEP(0);
}

KEPT static void call_with_frame_pointer(void)
{
    KEEP(__builtin_frame_address(0));
    without_frame_pointer(take_trace);
    KEEP(0);
}

TEST(a_callers_frame_pointer_does_not_hide_the_caller)
{
    leaf_function *volatile function = call_with_frame_pointer;
    function();
    EXPECT(trace.frames[2] == CODE_TRUNCATED || is_in(trace.frames[2], call_with_frame_pointer));
}

static char *generate(const void *start, size_t size)
{
    char *code = memcpy(map_stack(STACK_SIZE), start, size);
    EXPECT(mprotect(code, STACK_SIZE, PROT_READ | PROT_EXEC) == 0);
    __builtin___clear_cache(code, code + size);
    return code;
}

TEST(generated_code_is_walked)
{
    call_through_every_shape(keep_return_address);
    for (size_t i = 0; i < COUNT(assembly_shapes); i++) {
        char *code = generate(assembly_shapes[i], 128);
        ((assembly_function *)code)(take_trace, decoy_for(i));
        expect_callers(1, true);
        EXPECT(trace.frames[1] - (uintptr_t)code < 128);
    }
}

TEST(registered_unwind_data_is_proof_until_it_is_withdrawn)
{
    size_t size = (size_t)(generated_end - generated_start);
    char *code = generate(generated_start, size);
    const struct {
        uint8_t cie[24];
        uint32_t length, back_to_cie;
        uint64_t start, size, end;
    } section = {{20, 0, 0, 0, 0, 0, 0, 0, 1, 0, 1, 0x78, CPU_RETURN, 0x0c, CPU_SP, 16, 0x80 | CPU_RETURN, 1},
                 20,
                 28,
                 (uintptr_t)code,
                 size,
                 0};
    registered_add(&section);
    ((void (*)(leaf_function *))code)(take_trace);
    expect_callers(1, false);
    registered_remove(&section);
    ((void (*)(leaf_function *))code)(take_trace);
    EXPECT(!is_whole(&trace));
}

static ucontext_t outside_fibre;

KEPT static void fibre_that_ends(void)
{
    take_trace();
    if (trace.depth > 0)
        setcontext(&outside_fibre);
}

KEPT static void fibre_that_loops(void)
{
    for (;;) {
        take_trace();
        setcontext(&outside_fibre);
    }
}

KEPT static void run_fibre(void (*start)(leaf_function *, void *, uintptr_t), leaf_function *entry, uintptr_t planted)
{
    char *stack = map_stack(STACK_SIZE);
    trace.depth = 0;
    EXPECT(getcontext(&outside_fibre) == 0);
    if (trace.depth == 0)
        start(entry, stack + STACK_SIZE - 64, planted);
    EXPECT(is_in(trace.frames[1], entry));
}

TEST(a_fibres_stack_ends_at_its_entry)
{
    leaf_function *const entries[] = {fibre_that_ends, fibre_that_loops};
    const uintptr_t planted[] = {0, 0xdeadbeef, (uintptr_t)&trace, (uintptr_t)ends_fibre,
                                 (uintptr_t)ends_fibre_without_unwind_data};
    for (size_t entry = 0; entry < COUNT(entries); entry++) {
        for (size_t i = 0; i < COUNT(planted); i++) {
            run_fibre(start_fibre, entries[entry], planted[i]);
            EXPECT(trace.depth == 2);
        }
        run_fibre(start_fibre_by_trampoline, entries[entry], 0);
        EXPECT(take_inferred(&trace) && trace.depth == 3);
    }
}
