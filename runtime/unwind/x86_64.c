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

static int32_t int32_at(const uint8_t *code)
{
    int32_t value = 0;
    __builtin_memcpy(&value, code, sizeof value);
    return value;
}

/* The length of an instruction that is an opcode byte and a ModRM operand. */
static ptrdiff_t length_with_operand(const uint8_t *code)
{
    int mode = code[1] >> 6;
    int base = code[1] & 7;
    bool has_index = mode != 3 && base == 4;
    bool has_no_base = mode == 0 && (has_index ? code[2] & 7 : base) == 5;
    return 2 + has_index + (mode == 1) + (mode == 2 || has_no_base ? 4 : 0);
}

/* After opcode 0xff, the middle bits of the next byte choose the operation. */
enum indirect_operation {
    INDIRECT_CALL = 2,
    INDIRECT_JUMP = 4,
};

static bool is_indirect(const uint8_t *code, enum indirect_operation operation)
{
    return code[0] == 0xff && (code[1] >> 3 & 7) == operation;
}

bool cpu_find_call_before(const struct code_window *code, uintptr_t *target)
{
    const uint8_t *end = code->bytes + CODE_WINDOW_REACH;
    *target = 0;
    for (ptrdiff_t length = 2; length <= 7; length++)
        if (is_indirect(end - length, INDIRECT_CALL) && length_with_operand(end - length) == length)
            return true;
    *target = code->address + (uintptr_t)int32_at(end - 4);
    return end[-5] == 0xe8;
}

/* Code is searched at every byte and not decoded, so a match may be part of another instruction. */
#define LOOKAHEAD 8

static bool look_and_advance(struct cursor *function, uint8_t code[LOOKAHEAD])
{
    struct cursor ahead = *function;
    uint64_t bytes = cursor_unsigned(&ahead, ahead.end - ahead.at < LOOKAHEAD ? ahead.end - ahead.at : LOOKAHEAD);
    __builtin_memcpy(code, &bytes, LOOKAHEAD);
    cursor_skip(function, 1);
    return !function->failed && !ahead.failed;
}

static bool is_short_jump(const uint8_t *code)
{
    return code[0] == 0xeb || (code[0] & 0xf0) == 0x70;
}

static bool is_long_branch(const uint8_t *code)
{
    return code[0] == 0x0f && (code[1] & 0xf0) == 0x80;
}

bool cpu_find_next_jump(struct cursor *function, uintptr_t *target)
{
    uint8_t code[LOOKAHEAD];
    for (uint8_t before = 0; look_and_advance(function, code); before = code[0]) {
        uintptr_t here = function->at - 1;
        if (is_short_jump(code))
            *target = here + 2 + (uintptr_t)(int8_t)code[1];
        else if (code[0] == 0xe9)
            *target = here + 5 + (uintptr_t)int32_at(code + 1);
        else if (is_long_branch(code))
            *target = here + 6 + (uintptr_t)int32_at(code + 2);
        else if (is_indirect(code, INDIRECT_JUMP) && before != 0xff) /* not the end of a negative number */
            *target = 0;
        else
            continue;
        return true;
    }
    return false;
}

/* What `sub $n, %rsp` or `add $-n, %rsp` takes; 0 or less for anything else. */
static int64_t bytes_reserved(const uint8_t *code)
{
    if (MATCHES(code, "\x48\x83\xec"))
        return (int8_t)code[3];
    if (MATCHES(code, "\x48\x83\xc4"))
        return -(int8_t)code[3];
    if (MATCHES(code, "\x4c\x8d\x9c\x24")) /* lea -n(%rsp), %r11: the end of gcc's loop that probes each page */
        return -(int64_t)int32_at(code + 4);
    return MATCHES(code, "\x48\x81\xec") ? int32_at(code + 3) : 0;
}

/* `and $n, %rsp`, `sub %reg, %rsp`, or `mov %reg, %rsp` from any register but %rbp. */
static bool moves_stack_freely(const uint8_t *code)
{
    bool is_register_to_rsp = (code[0] & 0xfb) == 0x48 && (code[2] & 0xc7) == 0xc4;
    return MATCHES(code, "\x48\x83\xe4") || MATCHES(code, "\x48\x81\xe4") ||
           (is_register_to_rsp && (code[1] == 0x29 || code[1] == 0x89) && !MATCHES(code, "\x48\x89\xec"));
}

struct frame_size cpu_measure_frame(struct cursor function, uintptr_t saved_bytes)
{
    enum { BEFORE_PROLOGUE, IN_PROLOGUE, IN_BODY } part = BEFORE_PROLOGUE;
    struct frame_size size = {.least = saved_bytes, .is_fixed = true};
    uint8_t code[LOOKAHEAD];
    while (look_and_advance(&function, code)) {
        int64_t reserved = bytes_reserved(code);
        if (moves_stack_freely(code) || (reserved > 0 && part != IN_PROLOGUE))
            size.is_fixed = false;
        if (part == BEFORE_PROLOGUE && MATCHES(code, "\x48\x89\xe5")) { /* mov %rsp, %rbp */
            part = IN_PROLOGUE;
        } else if (part == IN_PROLOGUE && reserved > 0) {
            /* Its last word may be padding for the first call's arguments. */
            size.least += (uintptr_t)reserved - sizeof(uintptr_t);
            part = IN_BODY;
        } else if (part == IN_PROLOGUE && (code[0] == 0xe8 || is_short_jump(code) || is_long_branch(code))) {
            part = IN_BODY;
        }
    }
    size.is_fixed &= part != BEFORE_PROLOGUE;
    return size;
}
