/*
 * Finds a function's entry in .eh_frame, as the Linux Standard Base lays it out, or in its DWARF twin, .debug_frame.
 * The data is not trusted.
 */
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

/* How many .eh_frame_hdr lists. */
size_t fde_count(const struct module_view *module);

/* A row of a sorted index. In .eh_frame_hdr, both are offsets from its own start. */
struct fde_index_row {
    int32_t code;
    int32_t fde;
};

/* A copy of a module's .debug_frame. The rows hold ELF addresses, and offsets into the section. An index of
 * .eh_frame has no copy, and ELF addresses in place of the offsets. */
struct debug_frame {
    const struct debug_frame *older; /* installed before it */
    struct cursor section;
    size_t row_count;
    struct fde_index_row rows[];
};

/* A series of CIEs and FDEs. */
struct frame_section {
    const struct module_view *module;
    const struct cursor *debug_frame; /* NULL for .eh_frame */
};

/* Moves `entries` past the next FDE that can be read, and sets `address` to where that lies. */
bool fde_next(struct frame_section section, struct cursor *entries, uintptr_t *address, struct fde *fde);
