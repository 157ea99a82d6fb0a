/* Compilers outline the body of a coroutine or an OpenMP region: they make a function of it that the source lacks. */
#pragma once
#include "symbols/symbol_table.h"
#include "symbols/unit_index.h"

/* The function that `die` was outlined from, or NULL if it is an ordinary one. */
Dwarf_Die *outlined_from(struct unit_indexes *indexes, const struct symbol_table *symbols, Dwarf_Die *die);

/* Whether it is an OpenMP region under a name that need not tell whose, as clang's are. */
bool is_clang_region(struct dwarf_files *files, Dwarf_Die *die);

/* The function's mangled name in DWARF, or else the symbol of a copy in the unit that was not inlined. Or NULL. */
const char *symbol_of_function(struct unit_indexes *indexes, const struct symbol_table *symbols, Dwarf_Die *die);
