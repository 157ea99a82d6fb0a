/* Functions without unwind data, with frames as the SIMD code of well-known libraries lays them out. */
#include "tests/unwind/walks/walks.h"

assembly_function with_pushes, with_sp_in_register, with_sp_on_stack, with_frame_record;
assembly_function *const assembly_shapes[] = {with_pushes, with_sp_in_register, with_sp_on_stack, with_frame_record};

#ifdef __x86_64__
#define FILL_AND_CALL "mov $8, %ecx; 1: mov %rsi, -8(%rsp, %rcx, 8); dec %ecx; jnz 1b; call *%rdi;"
__asm__(".pushsection .text;"       //
        ASSEMBLY_LABEL(with_pushes) // the frame pointer is one more register, and the exit is behind a loop
        "push %rbx; push %rbp; sub $72, %rsp; mov %rsi, %rbp; mov $2, %ebx; jmp 3f;"
        "2: add $72, %rsp; pop %rbp; pop %rbx; ret;"
        "3: dec %ebx; jz 2b;" FILL_AND_CALL "jmp 3b;" //
        ASSEMBLY_LABEL(with_sp_in_register)           //
        "sub $16, %rsp; mov %rbx, (%rsp); mov %rbp, 8(%rsp); mov %rsp, %rbx; sub $128, %rsp; and $-4096, %rsp;"
        "xor %ebp, %ebp;" FILL_AND_CALL "mov %rbx, %rsp; mov (%rsp), %rbx; mov 8(%rsp), %rbp; add $16, %rsp; ret;" //
        ASSEMBLY_LABEL(with_sp_on_stack)                                                                           //
        "push %rbp; mov %rsp, %rax; sub $8, %rsp; and $-32, %rsp; mov %rax, (%rsp); mov %rsp, %rbp;"
        "lea -64(%rbp), %rsp;" FILL_AND_CALL "mov %rbp, %rsp; pop %rsp; pop %rbp; ret;" //
        ASSEMBLY_LABEL(with_frame_record)                                               // and an epilogue out of sight
        "push %rbp; mov %rsp, %rbp; sub $64, %rsp;" FILL_AND_CALL "lea 2f(%rip), %rax; jmp *%rax; 2: leave; ret;"
        ".popsection");
#else
#define FILL_AND_CALL "mov x2, 8; 1: sub x2, x2, 1; str x1, [sp, x2, lsl 3]; cbnz x2, 1b; blr x0;"
__asm__(".pushsection .text; .balign 4;" //
        ASSEMBLY_LABEL(with_pushes)      //
        "str x30, [sp, -16]!; stp x19, x29, [sp, -16]!; sub sp, sp, 64; mov x29, x1; mov x19, 2; b 3f;"
        "2: add sp, sp, 64; ldp x19, x29, [sp], 16; ldr x30, [sp], 16; ret;"
        "3: subs x19, x19, 1; b.eq 2b;" FILL_AND_CALL "b 3b;" //
        ASSEMBLY_LABEL(with_sp_in_register)                   //
        "stp x19, x30, [sp, -16]!; mov x19, sp; sub x2, sp, 128; and sp, x2, -4096;" FILL_AND_CALL
        "mov sp, x19; ldp x19, x30, [sp], 16; ret;" //
        ASSEMBLY_LABEL(with_sp_on_stack)            //
        "stp x29, x30, [sp, -16]!; mov x3, sp; sub x2, sp, 80; and sp, x2, -32; str x3, [sp, 64];" FILL_AND_CALL
        "ldr x3, [sp, 64]; mov sp, x3; ldp x29, x30, [sp], 16; ret;" //
        ASSEMBLY_LABEL(with_frame_record)                            //
        "stp x29, x30, [sp, -32]!; mov x29, sp; sub sp, sp, 64;" FILL_AND_CALL
        "adr x1, 2f; br x1; 2: mov sp, x29; ldp x29, x30, [sp], 32; ret;"
        ".popsection");
#endif

void bare_O0(leaf_function *leaf), bare_with_fp(leaf_function *leaf), bare_without_fp(leaf_function *leaf);
void (*const bare_shapes[])(leaf_function *leaf) = {bare_O0, bare_with_fp, bare_without_fp};
