/* Stubs in the procedure linkage table have no symbols. Each is known by the slot that it jumps through. */
#pragma once
#include "symbols/symbol_table.h"

/* The symbol that the stub at `address` leads to, or NULL if no stub is there. */
const char *plt_target(const struct elf_file *file, const struct symbol_table *symbols, uint64_t address);
