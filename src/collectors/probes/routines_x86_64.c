#include <cpuid.h>

#include "collectors/probes/calls.h"
#include "collectors/probes/routines.h"

HOT_TLS void (*probe_routines[2])(void) = {probe_enter, probe_enter_keeping_flags};

static __attribute__((used)) bool has_xsave;

void routines_prepare(void)
{
    unsigned eax, ebx, ecx, edx;
    has_xsave = __get_cpuid(1, &eax, &ebx, &ecx, &edx) && ecx & bit_OSXSAVE;
}

const char *routines_why_untimed(void)
{
    uintptr_t shadow_stack = 0;
    __asm__ volatile(".byte 0xf3, 0x48, 0x0f, 0x1e, 0xc8" : "+a"(shadow_stack)); /* rdsspq, or else a nop */
    return shadow_stack ? "the process has a shadow stack" : NULL;
}

_Static_assert(SITE_NUMBER_SHIFT == 8, "the assembly reads the pushed words as a byte");

/* clang-format off */
#define BEGIN(name) ".balign 64; .globl " #name "; .hidden " #name "; .type " #name ", @function\n" \
                    #name ": .cfi_startproc; endbr64\n"
#define END(name) ".cfi_endproc; .size " #name ", . - " #name "\n"
#define MOVE_STACK(bytes) "lea " #bytes "(%rsp), %rsp; .cfi_adjust_cfa_offset -(" #bytes ")\n"

/* Registers go to the red zone, which is unused at a function's entry and after its return. */
#define SAVE "mov %rax, -16(%rsp); mov %rcx, -24(%rsp); mov %rdx, -32(%rsp); mov %rsi, -40(%rsp); mov %rdi, -48(%rsp)\n" \
             "mov %r8, -56(%rsp); mov %r9, -64(%rsp); mov %r10, -72(%rsp); mov %r11, -80(%rsp)\n"
#define LOAD "mov -16(%rsp), %rax; mov -24(%rsp), %rcx; mov -32(%rsp), %rdx; mov -40(%rsp), %rsi; mov -48(%rsp), %rdi\n" \
             "mov -56(%rsp), %r8; mov -64(%rsp), %r9; mov -72(%rsp), %r10; mov -80(%rsp), %r11\n"
#define CALL(function) MOVE_STACK(-80) "call " #function "\n" MOVE_STACK(80)

/* The site's word is in the stub, just before its call, which takes eight bytes. */
#define RECORD_ENTRY(pushed) SAVE \
        "   mov %rdi, %rcx; mov " #pushed "(%rsp), %rax; mov -12(%rax), %edi\n" \
        "   movzbl %dil, %eax; lea 8 + " #pushed "(%rsp, %rax, 8), %rsi; mov %rsi, %rdx\n" \
        CALL(probe_on_entry) LOAD

__asm__(".pushsection prof_overhead, \"ax\", @progbits\n"

        BEGIN(probe_enter)
        RECORD_ENTRY(0)
        "   ret\n"
        END(probe_enter)

        BEGIN(probe_enter_keeping_flags)
        "   pushfq; .cfi_adjust_cfa_offset 8\n"
        RECORD_ENTRY(8)
        "   popfq; .cfi_adjust_cfa_offset -8\n"
        "   ret\n"
        END(probe_enter_keeping_flags)

        /* The function's own return has used up the processor's prediction, so this one jumps. */
        BEGIN(return_stub_handler)
        SAVE
        "   mov (%rsp), %rdi; mov %rsp, %rsi\n"
        CALL(probe_on_return)
        LOAD
        MOVE_STACK(8)
        "   notrack jmp *-8(%rsp)\n"
        END(return_stub_handler)

        /* 0xe7 is the state of x87, SSE, AVX and AVX-512, which ends within 2,688 bytes. */
        BEGIN(call_saving_vectors)
        "   push %rbp; .cfi_adjust_cfa_offset 8; .cfi_offset %rbp, -16\n"
        "   mov %rsp, %rbp; .cfi_def_cfa_register %rbp\n"
        "   sub $2688, %rsp; and $-64, %rsp; xchg %rdi, %rsi\n"
        "   cmpb $0, has_xsave(%rip); je 1f\n"
        "   xor %edx, %edx\n"
        "   .irp at, 512, 520, 528, 536, 544, 552, 560, 568; mov %rdx, \\at(%rsp); .endr\n"
        "   mov $0xe7, %eax; xsave64 (%rsp)\n"
        "   call *%rsi\n"
        "   mov $0xe7, %eax; xor %edx, %edx; xrstor64 (%rsp)\n"
        "   jmp 2f\n"
        "1: fxsave64 (%rsp); call *%rsi; fxrstor64 (%rsp)\n"
        "2: leave; .cfi_def_cfa %rsp, 8; .cfi_restore %rbp\n"
        "   ret\n"
        END(call_saving_vectors)

        BEGIN(system_call_directly)
        "   mov %rdi, %rax; mov %rsi, %rdi; mov %rdx, %rsi; mov %rcx, %rdx; mov %r8, %r10; syscall; ret\n"
        END(system_call_directly)
        ".popsection");
/* clang-format on */
