#include "tests/probes/entries.h"

#include <stddef.h>

#define EACH_SCRATCH(code) ".irp r, rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11\n" code "\n.endr\n"
#define EACH_VECTOR(code) ".irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15\n" code "\n.endr\n"
#define PUSH(name) "push %" #name "; .cfi_adjust_cfa_offset 8; .cfi_rel_offset %" #name ", 0\n"
#define POP(name) "pop %" #name "; .cfi_adjust_cfa_offset -8; .cfi_restore %" #name "\n"
#define COUNT_IF_UNEQUAL "je 1f; inc %rbx; 1:\n"

long entry_tiny(long), entry_after_endbr(long), entry_relative_load(long), entry_jump(long), entry_branch(long);
long entry_keeps_flags(long), entry_returns(long), entry_jumped_into(long), entry_late(long), entry_padded(long),
    entry_padded_once(long);
long refused_cold_loop(long), refused_table_loop(long), refused_call(long), refused_short(long);
long refused_breakpoint(long), check_registers(long has_avx);

const struct entry entries[] = {
    ENTRY(entry_tiny, 0),
    ENTRY(entry_after_endbr, 6),
    ENTRY(entry_relative_load, 42),
    ENTRY(entry_jump, 7),
    ENTRY(entry_branch, 7),
    ENTRY(entry_pushes, 5),
    ENTRY(entry_jumped_into, 0),
    ENTRY(entry_late, 4),
    ENTRY(entry_keeps_flags, 5),
    ENTRY(entry_returns, 5),
    ENTRY(entry_padded, 0),
    ENTRY(entry_padded_once, 0),
    REFUSED(refused_loop, 0, "a loop jumps to its entry"),
    REFUSED(refused_cold_loop, 0, "a loop jumps to its entry"),
    REFUSED(refused_table_loop, 0, "a loop jumps to its entry"),
    REFUSED(refused_call, 7, "can't be moved"),
    REFUSED(refused_short, 0, "shorter than a jump"),
    REFUSED(refused_breakpoint, 0, "a debugger has a breakpoint"),
};
const int entry_count = sizeof entries / sizeof *entries;

long count_changed_registers(void)
{
    return check_registers(__builtin_cpu_supports("avx"));
}

/* clang-format off */
__asm__(".pushsection .rodata; .balign 8\n"
        ".Lanswer: .quad 42\n"
        ".Ltable: .long .Lout - .Ltable, .Lagain - .Ltable, 0\n"
        ".Lpattern: .fill 4, 8, 0x12345678\n"
        ".popsection; .pushsection .text\n"
        FUNCTION(entry_tiny, "xor %eax, %eax; ret")
        FUNCTION(entry_after_endbr, "endbr64; lea 1(%rdi), %rax; ret")
        FUNCTION(entry_relative_load, "mov .Lanswer(%rip), %rax; ret")
        FUNCTION(entry_jump, "jmp .Lseven")
        FUNCTION(entry_branch, "jc .Lseven; jmp .Lseven")
        FUNCTION(seven, ".Lseven: mov $7, %eax; ret")
        FUNCTION(entry_pushes, PUSH(rbp) PUSH(rbx) "mov %rdi, %rax\n" POP(rbx) POP(rbp) "ret")
        FUNCTION(entry_jumped_into, "mov %rdi, %rax; 1: dec %rax; jg 1b; xor %eax, %eax; ret")
        /* A jump in the place of its push would lead into the module. */
        FUNCTION(entry_late, PUSH(rbx) "mov $4, %eax\n" POP(rbx) "ret")
        /* So would one in the place of its test, and the flags are in use after that. */
        FUNCTION(entry_keeps_flags, "test %edi, %edi; mov $-1, %eax; cmovg %edi, %eax; ret")
        FUNCTION(entry_returns, "mov %edi, %eax; ret")
        FUNCTION(entry_padded, "nop; nop; nop; nop; nop; 1: dec %rdi; jg 1b; xor %eax, %eax; ret")
        FUNCTION(entry_padded_once, "nopl 8(%rax, %rax); 1: dec %rdi; jg 1b; xor %eax, %eax; ret")
        FUNCTION(entry_aliased, ".globl entry_alias; .type entry_alias, @function; .size entry_alias, 4\n"
                                "entry_alias: mov %rdi, %rax; ret")
        FUNCTION(entry_loads, PUSH(rbx) "mov (%rdi), %rax\n" POP(rbx) "ret")
        FUNCTION(entry_waits, "mov %ecx, %eax; syscall; ret")
        FUNCTION(leaf_of_entry, ".Lleaf: nopl 0x100(%rax); ret")
        FUNCTION(check_registers, PUSH(rbx) PUSH(rbp) PUSH(r12) "mov %rdi, %rbp; xor %ebx, %ebx; fld1\n"
                 EACH_VECTOR("movdqu .Lpattern(%rip), %xmm\\n")
                 "test %rbp, %rbp; jz 2f\n" EACH_VECTOR("vmovdqu .Lpattern(%rip), %ymm\\n") "2:\n"
                 EACH_SCRATCH("mov $77, %\\r")
                 "call .Lleaf\n"
                 EACH_SCRATCH("cmp $77, %\\r\n" COUNT_IF_UNEQUAL)
                 EACH_VECTOR("movq %xmm\\n, %rax; cmp $0x12345678, %rax\n" COUNT_IF_UNEQUAL)
                 "test %rbp, %rbp; jz 3f\n"
                 EACH_VECTOR("vextractf128 $1, %ymm\\n, %xmm\\n; vmovq %xmm\\n, %rax; cmp $0x12345678, %rax\n" COUNT_IF_UNEQUAL)
                 "vzeroupper\n"
                 "3: fistpl -4(%rsp); cmpl $1, -4(%rsp)\n" COUNT_IF_UNEQUAL
                 "mov %rbx, %rax\n" POP(r12) POP(rbp) POP(rbx) "ret")
        FUNCTION(entry_shared, "mov %rdi, %rax; .Lshared: add $1, %rax; add $0x100, %rdi; ret")
        FUNCTION(enters_shared, "mov %rdi, %rax; jmp .Lshared")
        FUNCTION(jumps_to_split, "jmp .Lsplit")
        FUNCTION(split, ".Lsplit: test %rdi, %rdi; jnz .Lpart; xor %eax, %eax; ret")
        FUNCTION(split.part.0, ".Lpart: mov %rdi, %rax; ret")
        FUNCTION(inlines_split, PUSH(rbx) "call .Lpart\n" POP(rbx) "ret")
        FUNCTION(refused_loop, "1: dec %rdi; jg 1b; xor %eax, %eax; ret")
        FUNCTION(refused_cold_loop, ".Lhot: dec %rdi; jg .Lcold; xor %eax, %eax; ret")
        FUNCTION(refused_cold_loop.cold, ".Lcold: jmp .Lhot")
        FUNCTION(refused_table_loop, ".Lagain: lea .Ltable(%rip), %rdx; xor %eax, %eax; dec %rdi; setg %al\n"
                                     "movslq (%rdx, %rax, 4), %rax; add %rdx, %rax; notrack jmp *%rax\n"
                                     ".Lout: xor %eax, %eax; ret")
        FUNCTION(refused_call, "call .Lseven; ret")
        FUNCTION(refused_breakpoint, "xor %eax, %eax; jz 1f; int3; 1: ret")
        FUNCTION(refused_short, "xor %eax, %eax; ret")
        ".type neighbour, @function; neighbour: ret; .size neighbour, 1\n"
        ".balign 16; .popsection");
/* clang-format on */
