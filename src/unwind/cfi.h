/* Runs a function's call frame instructions (DWARF 5, section 6.4) to learn where its caller's registers are. */
#pragma once
#include "unwind/cpu.h"
#include "unwind/eh_frame.h"

/* The CFA, or canonical frame address, is the stack pointer just before the call. */
enum location_kind {
    LOCATION_UNCHANGED,
    LOCATION_UNDEFINED,
    LOCATION_AT_CFA,        /* saved at CFA + offset */
    LOCATION_IS_CFA,        /* the value is CFA + offset */
    LOCATION_IS_REGISTER,   /* the value is register + offset */
    LOCATION_AT_EXPRESSION, /* saved where an expression says */
    LOCATION_IS_EXPRESSION,
};

struct location {
    uint8_t kind;
    uint8_t base;   /* a register; CPU_REGISTERS stands for all that we don't track */
    int32_t offset; /* for an expression, from the FDE's instructions to its length */
};

struct cfi_row {
    struct location cfa;
    struct location registers[CPU_REGISTERS];
};

/* On success, the FDE's return column is one of the row's registers. */
bool cfi_find_row(const struct fde *fde, uintptr_t address, struct cfi_row *row);

struct cursor cfi_expression(const struct module_view *module, const struct fde *fde, struct location location);
