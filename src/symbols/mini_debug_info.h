/* MiniDebugInfo: the symbols that Fedora and its relatives leave in a stripped file, as an ELF file packed with xz. */
#pragma once
#include "base/buffer.h"
#include "symbols/elf_file.h"

/* Returns 0 or an errno value. `mini` borrows from `bytes`, which the caller frees in either case. */
int mini_debug_info_open(const struct elf_file *file, struct buffer *bytes, struct elf_file *mini);
