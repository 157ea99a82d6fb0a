/* Runs a function's call frame instructions (DWARF 5, section 6.4) to learn where its caller's registers are. */
#pragma once
#include "unwind/cpu.h"
#include "unwind/eh_frame.h"

/* The CFA, or canonical frame address, is the stack pointer just before the call. */
enum register_rule_kind {
    REGISTER_UNCHANGED,
    REGISTER_UNDEFINED,
    REGISTER_AT_CFA,        /* saved at CFA + offset */
    REGISTER_IS_CFA,        /* the value is CFA + offset */
    REGISTER_IS_REGISTER,   /* the value is register + offset */
    REGISTER_AT_EXPRESSION, /* saved where an expression says */
    REGISTER_IS_EXPRESSION,
};

struct register_rule {
    uint8_t kind;
    uint8_t base;   /* a register; CPU_REGISTERS stands for all that we don't track */
    int32_t offset; /* for an expression, from the FDE's instructions to its length */
};

struct cfi_row {
    struct register_rule cfa;
    struct register_rule registers[CPU_REGISTERS];
};

/* On success, the FDE's return column is one of the row's registers. */
bool cfi_find_row(const struct fde *fde, uintptr_t address, struct cfi_row *row);

struct cursor cfi_expression(const struct fde *fde, struct register_rule location);
