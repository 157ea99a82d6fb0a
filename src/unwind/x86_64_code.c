#include "unwind/instruction.h"
#include "unwind/x86_64.h"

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
#define INSTRUCTION_BYTES_MAX 16
#define REX_WIDE 8

struct encoding {
    uintptr_t end;
    const uint8_t *opcode; /* past the prefixes */
    uint8_t rex;           /* 0 if there is none */
    uint8_t bytes[32];     /* the instruction, and whatever follows it */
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

static bool next_encoding(struct cursor *function, struct encoding *next)
{
    size_t left = function->end - function->at;
    size_t size = left < INSTRUCTION_BYTES_MAX ? left : INSTRUCTION_BYTES_MAX;
    size_t in_page = PAGE_BYTES - function->at % PAGE_BYTES; /* where generated code may end */
    *next = (struct encoding){.opcode = next->bytes};
    if (size == 0 || (!memory_read(function->memory, function->at, next->bytes, size) &&
                      (in_page >= size || !memory_read(function->memory, function->at, next->bytes, in_page))))
        return false;
    bool is_narrow = false;
    for (; plain_forms[*next->opcode] == 'p' && next->opcode < next->bytes + PREFIXES_MAX; next->opcode++) {
        is_narrow |= *next->opcode == 0x66;
        next->rex = (*next->opcode & 0xf0) == 0x40 ? *next->opcode : 0;
    }
    ptrdiff_t length = next->opcode - next->bytes + length_from_opcode(next->opcode, is_narrow, next->rex & REX_WIDE);
    cursor_skip(function, (size_t)length);
    next->end = function->at;
    return !function->failed;
}

static enum flow flow_of(const struct encoding *encoding, uintptr_t *target)
{
    const uint8_t *code = encoding->opcode;
    bool is_short_branch = (code[0] & 0xf0) == 0x70 || (code[0] & 0xfc) == 0xe0; /* or loop, jrcxz */
    bool is_long_branch = code[0] == 0x0f && (code[1] & 0xf0) == 0x80;
    *target = 0;
    if (is_short_branch || code[0] == 0xeb)
        *target = encoding->end + (uintptr_t)sign_extend(code[1], 8);
    else if (is_long_branch || code[0] == 0xe9)
        *target = encoding->end + (uintptr_t)int32_at(code + 1 + is_long_branch);

    if (is_short_branch || is_long_branch)
        return FLOW_BRANCH;
    if (code[0] == 0xeb || code[0] == 0xe9 || is_indirect(code, INDIRECT_JUMP))
        return FLOW_JUMP;
    if (code[0] == 0xe8 || is_indirect(code, INDIRECT_CALL))
        return FLOW_CALL;
    if (code[0] == 0xc3 || code[0] == 0xc2)
        return FLOW_RETURN;
    /* int3, hlt, ud2, and memory that was never written */
    return code[0] == 0xcc || code[0] == 0xf4 || MATCHES(code, "\x0f\x0b") || MATCHES(code, "\0\0") ? FLOW_TRAP
                                                                                                    : FLOW_NEXT;
}

/* From three bits of the instruction and one of the REX prefix. */
static unsigned dwarf_number(int low_bits, int high_bit)
{
    static const uint8_t first_eight[] = {0, 2, 1, 3, CPU_SP, CPU_FP, 4, 5};
    return high_bit ? 8u + (low_bits & 7) : first_eight[low_bits & 7];
}

/* What a ModRM byte names: a register, and either a second one or an address. */
struct operands {
    unsigned reg;
    unsigned base;
    int32_t offset;
    bool is_memory;
};

static struct operands operands_of(const uint8_t *modrm, uint8_t rex)
{
    int mode = modrm[0] >> 6;
    struct operands operands = {dwarf_number(modrm[0] >> 3, rex & 4), dwarf_number(modrm[0], rex & 1), 0, mode != 3};
    if (mode == 3)
        return operands;
    const uint8_t *last = modrm + ((modrm[0] & 7) == 4); /* a second byte has the base and the index */
    bool has_index = last != modrm && dwarf_number(*last >> 3, rex & 2) != CPU_SP;
    operands.base = has_index || (mode == 0 && (*last & 7) == 5) ? NO_REGISTER : dwarf_number(*last, rex & 1);
    operands.offset = mode == 1 ? (int32_t)sign_extend(last[1], 8) : mode == 2 ? int32_at(last + 1) : 0;
    return operands;
}

static void push(struct instruction *instruction, unsigned reg)
{
    instruction_add_move(instruction, MOVE_STORE, reg, CPU_SP, -8);
    instruction_add_move(instruction, MOVE_ADD, CPU_SP, CPU_SP, -8);
}

static void pop(struct instruction *instruction, unsigned reg)
{
    instruction_add_move(instruction, MOVE_ADD, CPU_SP, CPU_SP, 8);
    instruction_add_move(instruction, MOVE_LOAD, reg, CPU_SP, -8);
}

static bool decode_push_or_pop(const uint8_t *code, uint8_t rex, struct instruction *instruction)
{
    if ((code[0] & 0xf0) == 0x50) {
        (code[0] & 8 ? pop : push)(instruction, dwarf_number(code[0], rex & 1));
    } else if (code[0] == 0x68 || code[0] == 0x6a || code[0] == 0x9c || is_indirect(code, INDIRECT_PUSH)) {
        push(instruction, NO_REGISTER);
    } else if (code[0] == 0x8f || code[0] == 0x9d) {
        pop(instruction, NO_REGISTER);
    } else if (code[0] == 0xc9) { /* leave */
        instruction_add_move(instruction, MOVE_ADD, CPU_SP, CPU_FP, 0);
        pop(instruction, CPU_FP);
    }
    return instruction->move_count > 0;
}

/* mov, lea, and the addition of a constant, on whole registers. */
static bool decode_wide_move(const uint8_t *code, struct operands at, struct instruction *instruction)
{
    int operation = code[1] >> 3 & 7;
    if (code[0] == 0x89 && at.is_memory) {
        instruction_add_move(instruction, MOVE_STORE, at.reg, at.base, at.offset);
    } else if (code[0] == 0x89) {
        instruction_add_move(instruction, MOVE_ADD, at.base, at.reg, 0);
    } else if (code[0] == 0x8b || code[0] == 0x8d) {
        bool is_load = code[0] == 0x8b && at.is_memory;
        instruction_add_move(instruction, is_load ? MOVE_LOAD : MOVE_ADD, at.reg, at.base, at.offset);
    } else if ((code[0] == 0x81 || code[0] == 0x83) && !at.is_memory && (operation == 0 || operation == 5)) {
        int64_t constant = code[0] == 0x83 ? sign_extend(code[2], 8) : int32_at(code + 2);
        instruction_add_move(instruction, MOVE_ADD, at.base, at.base, operation == 0 ? constant : -constant);
    }
    return instruction->move_count > 0;
}

/* The arithmetic and the moves that are common, or that can change sp. Only with a REX prefix is a byte part of sp. */
static void decode_clobber(const uint8_t *code, uint8_t rex, struct operands at, struct instruction *instruction)
{
    bool is_arithmetic = code[0] < 0x38 && (code[0] & 4) == 0;
    bool is_move = (code[0] & 0xfc) == 0x88;
    bool takes_constant = ((code[0] & 0xfc) == 0x80 && (code[1] & 0x38) != 0x38) || code[0] == 0xc7;
    bool is_exchange = code[0] == 0x87;
    if (code[0] == 0xc8) /* enter */
        instruction_clobber(instruction, CPU_SP);
    else if ((code[0] & 0xf8) == 0xb8 || ((code[0] & 0xf8) == 0xb0 && rex))
        instruction_clobber(instruction, dwarf_number(code[0], rex & 1));
    if (!(code[0] & 1) && !rex)
        return;
    bool writes_first = ((is_arithmetic || is_move) && (code[0] & 2)) || code[0] == 0x8d;
    if (writes_first || is_exchange)
        instruction_clobber(instruction, at.reg);
    if (!writes_first && !at.is_memory && (is_arithmetic || is_move || takes_constant || is_exchange))
        instruction_clobber(instruction, at.base);
}

bool cpu_decode(struct cursor *code, struct instruction *instruction)
{
    struct encoding next;
    if (!next_encoding(code, &next))
        return false;
    instruction->flow = flow_of(&next, &instruction->target);
    instruction->is_tail_call = MATCHES(next.opcode, "\xff\x25"); /* through the GOT */
    instruction->move_count = 0;
    struct operands operands = operands_of(next.opcode + 1, next.rex);
    if (!decode_push_or_pop(next.opcode, next.rex, instruction) &&
        !((next.rex & REX_WIDE) && decode_wide_move(next.opcode, operands, instruction)))
        decode_clobber(next.opcode, next.rex, operands, instruction);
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
    struct frame_size size = {0};
    for (struct encoding next; next_encoding(&function, &next);) {
        int64_t reserved = bytes_reserved(next.bytes);
        size.is_variable |= aligns_stack(next.bytes) || moves_stack_by_register(next.bytes);
        size.is_rough |= reserved > 0 && part != IN_PROLOGUE;
        if (part == BEFORE_PROLOGUE && MATCHES(next.bytes, "\x48\x89\xe5")) { /* mov %rsp, %rbp */
            part = IN_PROLOGUE;
        } else if (part == IN_PROLOGUE && (*next.opcode & 0xf8) == 0x50) { /* push */
            size.least += sizeof(uintptr_t);
        } else if (part == IN_PROLOGUE && reserved > 0) {
            size.least += (uintptr_t)reserved;
            part = IN_BODY;
        } else if (part == IN_PROLOGUE && flow_of(&next, &(uintptr_t){0}) != FLOW_NEXT) {
            part = IN_BODY;
        }
    }
    /* The last word may be padding for the first call's arguments. Registers may be saved in what was reserved. */
    size.least = size.least > saved_bytes ? size.least - sizeof(uintptr_t) : saved_bytes;
    size.is_rough |= part == BEFORE_PROLOGUE;
    return size;
}
