#include "unwind/x86_64.h"

#define PLT_ENTRY_SIZE 16

size_t cpu_context_offset(unsigned number)
{
    static const uint8_t order[CPU_REGISTERS] = {REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI,
                                                 REG_RBP, REG_RSP, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                                 REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP};
    return offsetof(ucontext_t, uc_mcontext.gregs) + order[number] * sizeof(greg_t);
}

size_t cpu_context_pc_offset(void)
{
    return cpu_context_offset(CPU_RETURN);
}

/* perf's order is ax, bx, cx, dx, si, di, bp, sp, ip, and r8 to r15. */
size_t cpu_perf_index(unsigned number)
{
    static const uint8_t order[CPU_REGISTERS] = {0, 3, 2, 1, 4, 5, 6, 7, 9, 10, 11, 12, 13, 14, 15, 16, 8};
    return order[number];
}

size_t cpu_perf_pc_index(void)
{
    return cpu_perf_index(CPU_RETURN);
}

uintptr_t cpu_context_return_address(const ucontext_t *context)
{
    return *(const uintptr_t *)context->uc_mcontext.gregs[REG_RSP];
}

#define ENDBR "\xf3\x0f\x1e\xfa"
#define BND "\xf2"
#define JUMP "\xe9????"
#define JUMP_THROUGH_GOT "\xff\x25????"
#define PUSH_NUMBER "\x68????"
#define PUSH_FROM_GOT "\xff\x35????"
#define SYSCALL "\x0f\x05"

bool cpu_recognize_sigreturn(const struct code_window *code, struct rule *rule)
{
#define SIGRETURN "\x48\xc7\xc0\x0f\0\0\0" SYSCALL /* mov $SYS_rt_sigreturn, %rax */
    const uint8_t *at = code->bytes + CODE_WINDOW_REACH;
    bool is_entry = MATCHES(at + 1, SIGRETURN);
    if (!is_entry && !MATCHES(at, SIGRETURN) && !MATCHES(at - 7, SIGRETURN))
        return false;
    *rule = (struct rule){.kind = RULE_SIGNAL, .is_entry = is_entry};
    return true;
}

/* How many words a PLT entry has pushed for the lazy binder by this point; -1 if it is no such entry. */
static int words_pushed_by_plt(const struct code_window *code)
{
    size_t offset = code->address % PLT_ENTRY_SIZE;
    const uint8_t *at = code->bytes + CODE_WINDOW_REACH;
    const uint8_t *entry = at - offset;
    if (MATCHES(entry, PUSH_FROM_GOT JUMP_THROUGH_GOT) || MATCHES(entry, PUSH_FROM_GOT BND JUMP_THROUGH_GOT))
        return offset < 6 ? 1 : 2;
    if (MATCHES(entry, JUMP_THROUGH_GOT PUSH_NUMBER JUMP))
        return offset < 11 ? 0 : 1;
    if (MATCHES(entry, ENDBR PUSH_NUMBER JUMP) || MATCHES(entry, ENDBR PUSH_NUMBER BND JUMP))
        return offset < 9 ? 0 : 1;
    if (MATCHES(at, ENDBR))
        at += sizeof ENDBR - 1;
    return MATCHES(at, JUMP_THROUGH_GOT) || MATCHES(at, BND JUMP_THROUGH_GOT) ? 0 : -1;
}

/* glibc's clone ends its unwind data before the system call, since the child comes out of that on another stack. */
static bool is_end_of_clone(const struct code_window *code)
{
    for (size_t back = 0; back <= 9; back++)
        if (MATCHES(code->bytes + CODE_WINDOW_REACH - back, SYSCALL "\x48\x85\xc0\x7c?\x74\x01\xc3"))
            return true; /* test %rax, %rax; jl failed; jz child; ret */
    return false;
}

bool cpu_recognize_stub(const struct code_window *code, struct rule *rule)
{
    int pushed = is_end_of_clone(code) ? 0 : words_pushed_by_plt(code);
    if (pushed < 0)
        return false;
    *rule = (struct rule){.kind = RULE_FROM_SP, .cfa_offset = (int8_t)(8 * (pushed + 1)), .return_index = -1};
    return true;
}

/* This CPU's has unwind data. */
bool cpu_recognize_vdso_leaf(struct cursor before, struct rule *rule)
{
    (void)before, (void)rule;
    return false;
}

/* The jump may follow endbr64, and then a bnd prefix or mold's load of the symbol's index. */
uintptr_t plt_got_entry(const uint8_t code[PLT_STUB_BYTES], uintptr_t address)
{
    size_t at = MATCHES(code, ENDBR) ? sizeof ENDBR - 1 : 0;
    at += MATCHES(code + at, "\x41\xbb") ? 6 : MATCHES(code + at, BND);
    return MATCHES(code + at, JUMP_THROUGH_GOT) ? address + at + 6 + (uintptr_t)int32_at(code + at + 2) : 0;
}

bool cpu_find_call_ending(const struct code_window *code, uintptr_t *target)
{
    const uint8_t *end = code->bytes + CODE_WINDOW_REACH + 1;
    *target = 0;
    for (ptrdiff_t length = 2; length <= 7; length++)
        if (is_indirect(end - length, INDIRECT_CALL) && length_with_operand(end - length) == length)
            return true;
    *target = code->address + 1 + (uintptr_t)int32_at(end - 4);
    return end[-5] == 0xe8;
}
