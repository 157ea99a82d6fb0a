#include <sys/auxv.h>

#include "collectors/probes/calls.h"
#include "collectors/probes/routines.h"

static __attribute__((used)) bool has_sve;

void routines_prepare(void)
{
    has_sve = getauxval(AT_HWCAP) & HWCAP_SVE;
}

const char *routines_why_untimed(void)
{
    register uintptr_t lacks_control_stack __asm__("x16") = 1;
    __asm__ volatile("hint 40" : "+r"(lacks_control_stack)); /* chkfeat, or else a nop */
    if (!lacks_control_stack)
        return "the process has a guarded control stack";
    /* The return stubs' unwind data takes a signature to lie above 48 bits. */
    uintptr_t highest_bit = (uintptr_t)1 << 47, stripped;
    __asm__("mov x30, %1; hint 7; mov %0, x30" : "=r"(stripped) : "r"(highest_bit) : "x30"); /* xpaclri */
    return stripped != highest_bit ? "the kernel signs return addresses, and gives them under 48 bits" : NULL;
}

/* clang-format off */
#define BEGIN(name) ".balign 16; .globl " #name "; .hidden " #name "; .type " #name ", %function\n" \
                    #name ": .cfi_startproc\n"
#define END(name) ".cfi_endproc; .size " #name ", . - " #name "\n"
#define LANDING_PAD "hint 34\n"

#define GENERAL(op) op " x0, x1, [sp, 32]; " op " x2, x3, [sp, 48]; " op " x4, x5, [sp, 64]; " op " x6, x7, [sp, 80]\n" \
                    op " x8, x9, [sp, 96]; " op " x10, x11, [sp, 112]; " op " x12, x13, [sp, 128]\n"                    \
                    op " x14, x15, [sp, 144]\n"

/* The frame holds the real return address, where x17 had it, and then what is in x30. */
#define ENTER_FRAME "stp x29, x17, [sp, -160]!; .cfi_def_cfa_offset 160; .cfi_offset x29, -160; .cfi_offset x30, -152\n" \
                    "mov x29, sp; stp x30, x18, [sp, 16]\n" GENERAL("stp")
#define LEAVE_FRAME GENERAL("ldp") "ldp x16, x18, [sp, 16]\n" \
                    "ldp x29, x30, [sp], 160; .cfi_def_cfa_offset 0; .cfi_restore x29; .cfi_restore x30\n"

#define EACH_VECTOR(code) ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n" \
                          code "\n.endr\n"
#define EACH_PREDICATE(code) ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n" code "\n.endr\n"

__asm__(".pushsection prof_overhead, \"ax\", %progbits\n"
        ".arch_extension sve\n"

        /* x17 has the function's return address, and the site's word lies before the stub. */
        BEGIN(probe_enter)
        "   .cfi_register x30, x17\n"
        LANDING_PAD ENTER_FRAME
        "   mov x3, x0; ldur w0, [x30, -20]; add x1, sp, 8; add x2, sp, 160\n"
        "   bl probe_on_entry\n"
        LEAVE_FRAME
        "   ret x16\n"
        END(probe_enter)

        /* x30 has the end of a return stub, which begins with the distance to its target. */
        BEGIN(return_stub_handler)
        "   sub x17, x30, 8; ldr w16, [x17]; ldr x17, [x17, x16]\n"
        "   .cfi_register x30, x17\n"
        ENTER_FRAME
        "   mov x0, x17; add x1, sp, 160\n"
        "   bl probe_on_return\n"
        LEAVE_FRAME
        "   ret\n"
        END(return_stub_handler)

        BEGIN(call_saving_vectors)
        LANDING_PAD
        "   stp x29, x30, [sp, -32]!; .cfi_def_cfa_offset 32; .cfi_offset x29, -32; .cfi_offset x30, -24\n"
        "   mov x29, sp; .cfi_def_cfa_register x29\n"
        "   mrs x2, fpsr; str x2, [sp, 16]\n"
        "   mov x2, x0; mov x0, x1\n"
        "   adrp x1, has_sve; ldrb w1, [x1, :lo12:has_sve]; cbnz w1, 1f\n"
        "   sub sp, sp, 512\n"
        EACH_VECTOR("str q\\n, [sp, 16 * \\n]")
        "   blr x2\n"
        EACH_VECTOR("ldr q\\n, [sp, 16 * \\n]")
        "   b 2f\n"
        "1: addvl sp, sp, -32\n"
        EACH_VECTOR("str z\\n, [sp, \\n, mul vl]")
        "   addvl sp, sp, -2\n"
        EACH_PREDICATE("str p\\n, [sp, \\n, mul vl]")
        "   blr x2\n"
        EACH_PREDICATE("ldr p\\n, [sp, \\n, mul vl]")
        "   addvl sp, sp, 2\n"
        EACH_VECTOR("ldr z\\n, [sp, \\n, mul vl]")
        "2: mov sp, x29; ldr x2, [sp, 16]; msr fpsr, x2\n"
        "   ldp x29, x30, [sp], 32; .cfi_def_cfa sp, 0; .cfi_restore x29; .cfi_restore x30\n"
        "   ret\n"
        END(call_saving_vectors)

        BEGIN(system_call_directly)
        LANDING_PAD
        "   mov x8, x0; mov x0, x1; mov x1, x2; mov x2, x3; mov x3, x4; svc 0; ret\n"
        END(system_call_directly)
        ".popsection");
/* clang-format on */
