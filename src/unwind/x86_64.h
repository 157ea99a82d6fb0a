/* What the two files for this CPU share. */
#pragma once
#include "unwind/cpu.h"

/* Patterns are strings, in which '?' matches any byte. */
#define MATCHES(code, pattern) matches(code, pattern, sizeof(pattern) - 1)

static inline bool matches(const uint8_t *code, const char *pattern, size_t size)
{
    for (size_t i = 0; i < size; i++)
        if (pattern[i] != '?' && (uint8_t)pattern[i] != code[i])
            return false;
    return true;
}

static inline int32_t int32_at(const uint8_t *code)
{
    int32_t value = 0;
    __builtin_memcpy(&value, code, sizeof value);
    return value;
}

/* The length of an instruction that is an opcode byte and a ModRM operand. */
static inline ptrdiff_t length_with_operand(const uint8_t *code)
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
    INDIRECT_PUSH = 6,
};

static inline bool is_indirect(const uint8_t *code, enum indirect_operation operation)
{
    return code[0] == 0xff && (code[1] >> 3 & 7) == operation;
}
