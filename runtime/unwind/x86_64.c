#include "runtime/unwind/cpu.h"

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

uintptr_t cpu_context_return_address(const ucontext_t *context)
{
    return *(const uintptr_t *)context->uc_mcontext.gregs[REG_RSP];
}

/* Patterns are strings, in which '?' matches any byte. */
#define MATCHES(code, pattern) matches(code, pattern, sizeof(pattern) - 1)
#define ENDBR "\xf3\x0f\x1e\xfa"
#define BND "\xf2"
#define JUMP "\xe9????"
#define JUMP_THROUGH_GOT "\xff\x25????"
#define PUSH_NUMBER "\x68????"
#define PUSH_FROM_GOT "\xff\x35????"
#define SYSCALL "\x0f\x05"

static bool matches(const uint8_t *code, const char *pattern, size_t size)
{
    for (size_t i = 0; i < size; i++)
        if (pattern[i] != '?' && (uint8_t)pattern[i] != code[i])
            return false;
    return true;
}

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
    *rule = (struct rule){.kind = RULE_FROM_SP, .cfa_offset = (int8_t)(8 * (pushed + 1)), .return_slot = -1};
    return true;
}
