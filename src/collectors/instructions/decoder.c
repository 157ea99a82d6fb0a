#include "collectors/instructions/decoder.h"

#include "unwind/memory.h"

/* Where an operand is. The letters are those of Intel's opcode map: E from ModRM's r/m, and G from its reg. */
enum place {
    NONE,
    E,
    G,
    IMMEDIATE,
    ACCUMULATOR,
    IN_OPCODE,
    ONE,
    COUNT,
    RELATIVE
};

enum form_flag {
    BYTE = 1,   /* the operands are bytes */
    IMM8 = 2,   /* the immediate is a byte whatever they are */
    STACK = 4,  /* they have 64 bits without a prefix */
    IMM_TOO = 8 /* an immediate follows the two operands */
};

struct form {
    uint8_t kind, target, source, flags;
};

/* clang-format off */
#define ARITHMETIC(first)                                                                                              \
    [first] = {KIND_ARITHMETIC, E, G, BYTE}, {KIND_ARITHMETIC, E, G, 0}, {KIND_ARITHMETIC, G, E, BYTE},                \
    {KIND_ARITHMETIC, G, E, 0}, {KIND_ARITHMETIC, ACCUMULATOR, IMMEDIATE, BYTE},                                       \
    {KIND_ARITHMETIC, ACCUMULATOR, IMMEDIATE, 0}

static const struct form forms[0x200] = {
    ARITHMETIC(0x00), ARITHMETIC(0x08), ARITHMETIC(0x10), ARITHMETIC(0x18),
    ARITHMETIC(0x20), ARITHMETIC(0x28), ARITHMETIC(0x30), ARITHMETIC(0x38),
    [0x50 ... 0x57] = {KIND_PUSH, NONE, IN_OPCODE, STACK},
    [0x58 ... 0x5f] = {KIND_POP, IN_OPCODE, NONE, STACK},
    [0x63] = {KIND_EXTEND, G, E, 0},
    [0x69] = {KIND_MULTIPLY, G, E, IMM_TOO},
    [0x6b] = {KIND_MULTIPLY, G, E, IMM_TOO | IMM8},
    [0x70 ... 0x7f] = {KIND_JUMP_IF, NONE, RELATIVE, STACK | IMM8},
    [0x80] = {KIND_ARITHMETIC, E, IMMEDIATE, BYTE}, {KIND_ARITHMETIC, E, IMMEDIATE, 0},
    [0x83] = {KIND_ARITHMETIC, E, IMMEDIATE, IMM8}, {KIND_ARITHMETIC, E, G, BYTE}, {KIND_ARITHMETIC, E, G, 0},
    [0x88] = {KIND_MOVE, E, G, BYTE}, {KIND_MOVE, E, G, 0}, {KIND_MOVE, G, E, BYTE}, {KIND_MOVE, G, E, 0},
    [0x8d] = {KIND_LOAD_ADDRESS, G, E, 0},
    [0x90] = {KIND_NOP, NONE, NONE, 0},
    [0x98] = {KIND_EXTEND, ACCUMULATOR, ACCUMULATOR, 0},
    [0xa4] = {KIND_STRING, NONE, NONE, BYTE}, {KIND_STRING, NONE, NONE, 0},
    [0xa8] = {KIND_ARITHMETIC, ACCUMULATOR, IMMEDIATE, BYTE}, {KIND_ARITHMETIC, ACCUMULATOR, IMMEDIATE, 0},
    [0xaa] = {KIND_STRING, NONE, ACCUMULATOR, BYTE}, {KIND_STRING, NONE, ACCUMULATOR, 0},
    [0xb0 ... 0xb7] = {KIND_MOVE, IN_OPCODE, IMMEDIATE, BYTE},
    [0xb8 ... 0xbf] = {KIND_MOVE, IN_OPCODE, IMMEDIATE, 0},
    [0xc0] = {KIND_ARITHMETIC, E, IMMEDIATE, BYTE}, {KIND_ARITHMETIC, E, IMMEDIATE, IMM8},
    [0xc3] = {KIND_RETURN, NONE, NONE, STACK},
    [0xc6] = {KIND_MOVE, E, IMMEDIATE, BYTE}, {KIND_MOVE, E, IMMEDIATE, 0},
    [0xc9] = {KIND_POP, NONE, NONE, STACK},
    [0xd0] = {KIND_ARITHMETIC, E, ONE, BYTE}, {KIND_ARITHMETIC, E, ONE, 0},
    [0xd2] = {KIND_ARITHMETIC, E, COUNT, BYTE}, {KIND_ARITHMETIC, E, COUNT, 0},
    [0xe8] = {KIND_CALL, NONE, RELATIVE, STACK}, {KIND_JUMP, NONE, RELATIVE, STACK},
    [0xeb] = {KIND_JUMP, NONE, RELATIVE, STACK | IMM8},
    [0x11f] = {KIND_NOP, E, NONE, 0},
    [0x140 ... 0x14f] = {KIND_MOVE_IF, G, E, 0},
    [0x180 ... 0x18f] = {KIND_JUMP_IF, NONE, RELATIVE, STACK},
    [0x190 ... 0x19f] = {KIND_SET_IF, E, NONE, BYTE},
    [0x1af] = {KIND_MULTIPLY, G, E, 0},
    [0x1b6 ... 0x1b7] = {KIND_EXTEND, G, E, 0},
    [0x1be ... 0x1bf] = {KIND_EXTEND, G, E, 0},
};

/* By ModRM's reg field. */
static const struct form group_f7[8] = {
    {KIND_ARITHMETIC, E, IMMEDIATE, 0}, [2 ... 3] = {KIND_ARITHMETIC, E, NONE, 0},
};
static const struct form group_ff[8] = {
    [0 ... 1] = {KIND_ARITHMETIC, E, NONE, 0}, [2] = {KIND_CALL, NONE, E, STACK},
    [4] = {KIND_JUMP, NONE, E, STACK}, [6] = {KIND_PUSH, NONE, E, STACK},
};

static const uint8_t context_index[16] = {
    REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP, REG_RSI, REG_RDI,
    REG_R8,  REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15,
};
/* clang-format on */

enum rex_bit {
    REX_B = 1,
    REX_X = 2,
    REX_R = 4,
    REX_W = 8
};

struct decoder {
    const greg_t *registers;
    const uint8_t *at;
    unsigned rex, modrm;
    bool has_size_prefix, has_fs_prefix, has_repeat_prefix;
    uint64_t address;
    bool is_relative; /* the address of the next instruction is yet to be added */
};

/* Little-endian, and sign-extended. */
UNSANITIZED static uint64_t take(struct decoder *decoder, unsigned size)
{
    uint64_t value = 0;
    for (unsigned index = 0; index < size; index++)
        value |= (uint64_t)*decoder->at++ << 8 * index;
    return size ? (uint64_t)((int64_t)(value << (64 - 8 * size)) >> (64 - 8 * size)) : 0;
}

UNSANITIZED static unsigned take_opcode(struct decoder *decoder)
{
    for (;; decoder->at++) {
        uint8_t byte = *decoder->at;
        decoder->has_size_prefix |= byte == 0x66;
        decoder->has_fs_prefix |= byte == 0x64;
        decoder->has_repeat_prefix |= byte == 0xf3;
        if (byte != 0x66 && byte != 0x64 && byte != 0xf3 && byte != 0x2e && byte != 0x3e)
            break;
    }
    if ((*decoder->at & 0xf0) == 0x40)
        decoder->rex = *decoder->at++;
    unsigned opcode = *decoder->at++;
    return opcode == 0x0f ? 0x100u + *decoder->at++ : opcode;
}

/* Three bits, and a fourth from the REX prefix. */
static unsigned register_number(const struct decoder *decoder, unsigned bits, enum rex_bit extension)
{
    return (bits & 7) | (decoder->rex & extension ? 8 : 0);
}

static uint64_t register_value(const struct decoder *decoder, unsigned number)
{
    return (uint64_t)decoder->registers[context_index[number]];
}

static void take_address(struct decoder *decoder)
{
    decoder->modrm = take(decoder, 1) & 0xff;
    unsigned mod = decoder->modrm >> 6, base = decoder->modrm & 7;
    if (mod == 3)
        return;
    decoder->is_relative = mod == 0 && base == 5;
    if (base == 4) {
        unsigned sib = take(decoder, 1) & 0xff, index = register_number(decoder, sib >> 3, REX_X);
        decoder->address = index == 4 ? 0 : register_value(decoder, index) << (sib >> 6);
        base = sib & 7;
    }
    bool has_base = mod != 0 || base != 5;
    decoder->address += has_base ? register_value(decoder, register_number(decoder, base, REX_B)) : 0;
    decoder->address += take(decoder, mod == 1 ? 1 : mod == 2 || !has_base ? 4 : 0);
    decoder->address += decoder->has_fs_prefix ? (uintptr_t)__builtin_thread_pointer() : 0;
}

static struct operand register_operand(const struct decoder *decoder, unsigned number, unsigned size)
{
    bool is_high = size == 1 && !decoder->rex && number >= 4;
    return (struct operand){is_high ? OPERAND_HIGH_BYTE : OPERAND_REGISTER, size,
                            context_index[is_high ? number - 4 : number]};
}

static inline struct operand operand_at(const struct decoder *decoder, const struct instruction *instruction,
                                        enum place place, unsigned size)
{
    switch (place) {
    case E:
        if (decoder->modrm >> 6 == 3)
            return register_operand(decoder, register_number(decoder, decoder->modrm, REX_B), size);
        return (struct operand){OPERAND_MEMORY, size,
                                decoder->address + (decoder->is_relative ? instruction->next : 0)};
    case G:
        return register_operand(decoder, register_number(decoder, decoder->modrm >> 3, REX_R), size);
    case IN_OPCODE:
        return register_operand(decoder, register_number(decoder, instruction->opcode, REX_B), size);
    case ACCUMULATOR:
    case COUNT:
        return register_operand(decoder, place == COUNT, size);
    case RELATIVE:
        return (struct operand){OPERAND_CONSTANT, size, instruction->next + instruction->immediate};
    default:
        return (struct operand){OPERAND_CONSTANT, size, place == ONE ? 1 : instruction->immediate};
    }
}

static enum operation operation_of(unsigned opcode, unsigned reg)
{
    if (opcode < 0x40)
        return opcode >> 3;
    if (opcode <= 0x83)
        return reg;
    if (opcode >= 0xc0 && opcode <= 0xd3)
        return OP_ROL + reg;
    if (opcode >= 0xfe)
        return OP_INC + reg;
    return opcode >= 0xf6 && reg != 0 ? OP_NOT + reg - 2 : OP_TEST;
}

/* Some opcodes are other instructions with certain prefixes, or with certain bits in the next byte. */
UNSANITIZED static struct form find_form(struct decoder *decoder, unsigned opcode)
{
    static const struct form unknown;
    struct form form = forms[opcode];
    if (opcode == 0xf6 || opcode == 0xf7 || opcode == 0xff)
        form = (opcode == 0xff ? group_ff : group_f7)[*decoder->at >> 3 & 7];
    form.flags |= opcode == 0xf6 ? BYTE : 0;
    if (opcode == 0x11e && decoder->has_repeat_prefix && take(decoder, 1) == (uint64_t)(int8_t)0xfa) /* endbr64 */
        return forms[0x90];
    bool is_other = (opcode == 0x90 && decoder->rex) || ((opcode | 1) == 0xc7 && (*decoder->at & 0x38)) ||
                    (decoder->has_size_prefix && (form.flags & STACK)) ||
                    (decoder->has_repeat_prefix && form.kind != KIND_STRING && form.kind != KIND_RETURN) ||
                    (decoder->has_fs_prefix && (form.kind == KIND_STRING || form.kind == KIND_LOAD_ADDRESS)) ||
                    (opcode == 0x63 && !(decoder->rex & REX_W)) || (opcode == 0x8d && *decoder->at >= 0xc0);
    return is_other ? unknown : form;
}

static unsigned source_size(unsigned opcode, struct form form, unsigned size)
{
    if (form.kind != KIND_EXTEND)
        return size;
    return opcode < 0x100 ? size / 2 : 1 + (opcode & 1);
}

struct instruction decode_instruction(const greg_t *registers)
{
    struct decoder decoder = {registers, .at = (const uint8_t *)registers[REG_RIP]};
    struct instruction instruction = {.opcode = take_opcode(&decoder)};
    struct form form = find_form(&decoder, instruction.opcode);
    if (form.kind == KIND_UNKNOWN)
        return instruction;
    unsigned size = form.flags & BYTE                               ? 1
                    : (form.flags & STACK) || (decoder.rex & REX_W) ? 8
                    : decoder.has_size_prefix                       ? 2
                                                                    : 4;
    if (form.target == E || form.source == E)
        take_address(&decoder);
    if (form.source == IMMEDIATE || form.source == RELATIVE || (form.flags & IMM_TOO))
        instruction.immediate = take(&decoder, form.flags & IMM8 ? 1 : size < 8 || form.target == IN_OPCODE ? size : 4);
    instruction.kind = form.kind;
    instruction.operation = operation_of(instruction.opcode, decoder.modrm >> 3 & 7);
    instruction.is_repeated = decoder.has_repeat_prefix;
    instruction.next = (uintptr_t)decoder.at;
    instruction.target = operand_at(&decoder, &instruction, form.target, size);
    instruction.source = operand_at(&decoder, &instruction, form.source, source_size(instruction.opcode, form, size));
    return instruction;
}
