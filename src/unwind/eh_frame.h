/* Finds a function's entry in .eh_frame, as the Linux Standard Base lays it out. The data is not trusted. */
#pragma once
#include "unwind/cursor.h"

/* A frame description entry, with what it takes from its common information entry (CIE). */
struct fde {
    uintptr_t start; /* the code that it covers */
    uintptr_t end;
    struct cursor common_instructions;
    struct cursor instructions;
    uint64_t code_factor;
    int64_t data_factor;
    uint64_t return_column;
    uint8_t pointer_encoding;
    bool has_augmentation_data;
    bool is_signal_frame;
};

bool fde_find(const struct module_view *module, uintptr_t address, struct fde *fde);
