/* One file's DWARF, as libdw has it open. It can be ended to free memory, and begun again. */
#pragma once
#include <elfutils/libdw.h>

#include "symbols/compressed_dwarf.h"

/* Start from {.file = file}. */
struct dwarf_file {
    const struct elf_file *file;
    struct compressed_dwarf *compressed;
    Dwarf *dwarf;
    bool has_package; /* a .dwp file lies beside it. libdw keeps a descriptor for that until the end */
};

/* Returns 0 or an errno value. libdw calls the handler, which must not return, when memory runs out. */
int dwarf_file_begin(struct dwarf_file *file, Dwarf_OOM on_no_memory);
void dwarf_file_end(struct dwarf_file *file);

void dwarf_file_close(struct dwarf_file *file);
