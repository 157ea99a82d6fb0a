#include "unwind/cpu.h"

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
    *rule = (struct rule){.kind = RULE_FROM_SP, .cfa_offset = (int8_t)(8 * (pushed + 1)), .return_index = -1};
    return true;
}

/* This CPU's has unwind data. */
bool cpu_recognize_vdso_leaf(struct cursor before, struct rule *rule)
{
    (void)before, (void)rule;
    return false;
}

static int32_t int32_at(const uint8_t *code)
{
    int32_t value = 0;
    __builtin_memcpy(&value, code, sizeof value);
    return value;
}

/* The jump may follow endbr64, and then a bnd prefix or mold's load of the symbol's index. */
uintptr_t plt_got_entry(const uint8_t code[PLT_STUB_BYTES], uintptr_t address)
{
    size_t at = MATCHES(code, ENDBR) ? sizeof ENDBR - 1 : 0;
    at += MATCHES(code + at, "\x41\xbb") ? 6 : MATCHES(code + at, BND);
    return MATCHES(code + at, JUMP_THROUGH_GOT) ? address + at + 6 + (uintptr_t)int32_at(code + at + 2) : 0;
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

/*
 * What follows each opcode: nothing (.), an operand (m), a number of that many bytes, or one of 2 or 4 bytes (z) or
 * of up to 8 (v). B and Z are an operand and then 1 or z, and so are b and y if the operand says `test`. p is a prefix.
 */
static const char plain_forms[] = "mmmm1z..mmmm1z..mmmm1z..mmmm1z..mmmm1zp.mmmm1zp.mmmm1zp.mmmm1zp."
                                  "pppppppppppppppp...................mppppzZ1B....1111111111111111"
                                  "BZ.Bmmmmmmmmmmmm................8888....1z......11111111vvvvvvvv"
                                  "BB2...BZ3.2..1..mmmm....mmmmmmmm1111111144.1....p.pp..by......mm";
static const char escaped_forms[] = "mmmm.........m.Bmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmm........m.B....."
                                    "mmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmBBBBmmm.mmmmmmmm"
                                    "4444444444444444mmmmmmmmmmmmmmmm...mBmmm...mBmmmmmmmmmmmmmBmmmmm"
                                    "mmBmBBBm........mmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmm";
_Static_assert(sizeof plain_forms == 257 && sizeof escaped_forms == 257, "a form for each opcode");

#define PREFIXES_MAX 14

struct instruction {
    uintptr_t end;
    const uint8_t *opcode; /* past the prefixes */
    uint8_t bytes[32];     /* and whatever follows it */
};

/* Moves to the last byte of the opcode. Before that may come an escape, or the VEX or EVEX bytes that stand for one. */
static char form_of(const uint8_t **opcode)
{
    const uint8_t *first = *opcode;
    int map = 1;
    if (first[0] == 0x0f) {
        *opcode += first[1] == 0x38 || first[1] == 0x3a ? 2 : 1;
        return escaped_forms[first[1]];
    }
    if (first[0] != 0xc5 && first[0] != 0xc4 && first[0] != 0x62)
        return plain_forms[first[0]];
    if (first[0] != 0xc5)
        map = first[1] & 7;
    *opcode += first[0] == 0xc5 ? 2 : first[0] == 0xc4 ? 3 : 4;
    return escaped_forms[map == 1 ? **opcode : map == 3 ? 0x3a : 0x38];
}

static ptrdiff_t length_from_opcode(const uint8_t *opcode, bool is_narrow, bool is_wide)
{
    const uint8_t *last = opcode;
    char form = form_of(&last);
    ptrdiff_t number = is_narrow && !is_wide ? 2 : 4;
    bool is_test = (last[1] & 0x30) == 0;
    if (form == 'm' || form == 'B' || form == 'b')
        return last - opcode + length_with_operand(last) + (form == 'B' || (form == 'b' && is_test));
    if (form == 'Z' || form == 'y')
        return last - opcode + length_with_operand(last) + (form == 'Z' || is_test ? number : 0);
    if (form == 'z' || form == 'v')
        return 1 + (form == 'v' && is_wide ? 8 : number);
    return last - opcode + 1 + (form >= '1' && form <= '8' ? form - '0' : 0);
}

static bool next_instruction(struct cursor *function, struct instruction *next)
{
    size_t left = function->end - function->at;
    *next = (struct instruction){.opcode = next->bytes};
    if (left == 0 || !memory_read(function->memory, function->at, next->bytes, left < 16 ? left : 16))
        return false;
    bool is_narrow = false;
    bool is_wide = false;
    for (; plain_forms[*next->opcode] == 'p' && next->opcode < next->bytes + PREFIXES_MAX; next->opcode++) {
        is_narrow |= *next->opcode == 0x66;
        is_wide = (*next->opcode & 0xf8) == 0x48;
    }
    cursor_skip(function, (size_t)(next->opcode - next->bytes + length_from_opcode(next->opcode, is_narrow, is_wide)));
    next->end = function->at;
    return !function->failed;
}

static bool is_jump(const struct instruction *instruction, uintptr_t *target)
{
    const uint8_t *code = instruction->opcode;
    bool is_short = code[0] == 0xeb || (code[0] & 0xf0) == 0x70;
    bool is_branch = code[0] == 0x0f && (code[1] & 0xf0) == 0x80;
    bool is_direct = is_short || is_branch || code[0] == 0xe9;
    int32_t distance = is_short ? (int32_t)sign_extend(code[1], 8) : int32_at(code + 1 + is_branch);
    *target = is_direct ? instruction->end + (uintptr_t)distance : 0;
    return is_direct || is_indirect(code, INDIRECT_JUMP);
}

bool cpu_find_next_jump(struct cursor *function, struct jump *jump)
{
    struct instruction next;
    do {
        jump->from = function->at;
        if (!next_instruction(function, &next))
            return false;
    } while (!is_jump(&next, &jump->to));
    return true;
}

/*
 * What `sub $n, %rsp` or `add $-n, %rsp` takes; 0 or less for anything else. A loop that probes each page of a large
 * frame first puts its end in %r11, by `lea -n(%rsp), %r11` or `sub $n, %r11`.
 */
static int64_t bytes_reserved(const uint8_t *code)
{
    if (MATCHES(code, "\x48\x83\xec"))
        return (int8_t)code[3];
    if (MATCHES(code, "\x48\x83\xc4"))
        return -(int8_t)code[3];
    if (MATCHES(code, "\x4c\x8d\x9c\x24"))
        return -(int64_t)int32_at(code + 4);
    return MATCHES(code, "\x48\x81\xec") || MATCHES(code, "\x49\x81\xeb") ? int32_at(code + 3) : 0;
}

/* `and $-n, %rsp`, or what gcc shortens that to: the low byte or two are cleared by a mov or an xor. */
static bool aligns_stack(const uint8_t *code)
{
    return MATCHES(code, "\x48\x83\xe4") || MATCHES(code, "\x48\x81\xe4") || MATCHES(code, "\x40\xb4\0") ||
           MATCHES(code, "\x40\x30\xe4") || MATCHES(code, "\x66\xbc\0\0") || MATCHES(code, "\x66\x31\xe4");
}

/* `sub %reg, %rsp`, or `mov %reg, %rsp` from any register but %rbp. */
static bool moves_stack_by_register(const uint8_t *code)
{
    bool is_register_to_rsp = (code[0] & 0xfb) == 0x48 && (code[2] & 0xc7) == 0xc4;
    return is_register_to_rsp && (code[1] == 0x29 || code[1] == 0x89) && !MATCHES(code, "\x48\x89\xec");
}

struct frame_size cpu_measure_frame(struct cursor function, uintptr_t saved_bytes)
{
    enum {
        BEFORE_PROLOGUE,
        IN_PROLOGUE,
        IN_BODY
    } part = BEFORE_PROLOGUE;
    struct frame_size size = {.least = saved_bytes};
    for (struct instruction next; next_instruction(&function, &next);) {
        uintptr_t target = 0;
        int64_t reserved = bytes_reserved(next.bytes);
        bool is_call = *next.opcode == 0xe8 || is_indirect(next.opcode, INDIRECT_CALL);
        size.is_variable |= aligns_stack(next.bytes) || moves_stack_by_register(next.bytes);
        size.is_rough |= reserved > 0 && part != IN_PROLOGUE;
        if (part == BEFORE_PROLOGUE && MATCHES(next.bytes, "\x48\x89\xe5")) { /* mov %rsp, %rbp */
            part = IN_PROLOGUE;
        } else if (part == IN_PROLOGUE && reserved > 0) {
            /* Its last word may be padding for the first call's arguments. */
            size.least += (uintptr_t)reserved - sizeof(uintptr_t);
            part = IN_BODY;
        } else if (part == IN_PROLOGUE && (is_call || is_jump(&next, &target))) {
            part = IN_BODY;
        }
    }
    size.is_rough |= part == BEFORE_PROLOGUE;
    return size;
}
