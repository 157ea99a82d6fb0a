/* What the two files for this CPU share. */
#pragma once
#include "unwind/cpu.h"

#define INSTRUCTION_SIZE 4

static inline uintptr_t branch_target(uintptr_t address, uint32_t distance, size_t bits)
{
    return address + (uintptr_t)sign_extend(distance, bits) * INSTRUCTION_SIZE;
}

static inline bool reserves_stack(uint32_t instruction)
{
    return (instruction & 0xff8003ff) == 0xd10003ff; /* sub sp, sp, #n */
}

static inline bool is_direct_call(uint32_t instruction)
{
    return (instruction & 0xfc000000) == 0x94000000; /* bl */
}

static inline bool is_indirect_call(uint32_t instruction)
{
    return (instruction & 0xfefff000) == 0xd63f0000; /* blr, with or without authentication */
}
