/* Decodes the x86-64 instructions that the interpreter knows: the common ones on integers. Signal-safe. */
#pragma once
#include <stdbool.h>
#include <stdint.h>
#include <ucontext.h>

enum instruction_kind {
    KIND_UNKNOWN,
    KIND_NOP,
    KIND_ARITHMETIC,
    KIND_MOVE,
    KIND_EXTEND,
    KIND_LOAD_ADDRESS,
    KIND_MULTIPLY,
    KIND_SET_IF,
    KIND_MOVE_IF,
    KIND_STRING,
    KIND_PUSH,
    KIND_POP,
    KIND_JUMP_IF,
    KIND_JUMP,
    KIND_CALL,
    KIND_RETURN,
};

/* The first sixteen are numbered as in the encoding. */
/* clang-format off */
enum operation {
    OP_ADD, OP_OR, OP_ADC, OP_SBB, OP_AND, OP_SUB, OP_XOR, OP_CMP,
    OP_ROL, OP_ROR, OP_RCL, OP_RCR, OP_SHL, OP_SHR, OP_SAL, OP_SAR,
    OP_TEST, OP_INC, OP_DEC, OP_NOT, OP_NEG, OP_IMUL,
};
/* clang-format on */

struct operand {
    enum {
        OPERAND_CONSTANT,
        OPERAND_REGISTER,
        OPERAND_HIGH_BYTE,
        OPERAND_MEMORY
    } type;
    unsigned size;
    uint64_t value; /* the constant, the register's index in the context, or the address */
};

struct instruction {
    enum instruction_kind kind;
    unsigned opcode; /* 0x100 is added after the escape byte */
    enum operation operation;
    struct operand target, source;
    uint64_t immediate;
    bool is_repeated;
    uintptr_t next;
};

/* The instruction at the context's pc, which must be in code. Addresses come from the context's registers. */
struct instruction decode_instruction(const greg_t *registers);
