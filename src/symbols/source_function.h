/* Gives a function in DWARF one name, file and line, whether it is met whole, as a clone, inlined or outlined. */
#pragma once
#include "symbols/names.h"
#include "symbols/source_location.h"
#include "symbols/symbol_table.h"
#include "symbols/unit_index.h"

/* Start from {0}, and lend it the first three. A lack of memory is recorded in the pool. */
struct source_functions {
    struct name_pool *pool;
    const struct symbol_table *symbols;
    struct unit_indexes *indexes;
    struct known_function *by_entry; /* the key is the `addr` of the declaration */
    struct known_function *by_place; /* the key is a pooled string that says where it is in the source */
    struct buffer draft;
};

/* `die` is a function or an inlined call. */
struct source_function source_function_of(struct source_functions *functions, Dwarf_Die *die);

/* The path of a file in a unit's line table, or in an attribute such as DW_AT_call_file. "" if unknown. */
const char *source_path(struct source_functions *functions, Dwarf_CU *unit, const char *path);
const char *source_path_attribute(struct source_functions *functions, Dwarf_Die *die, unsigned name);

/* For when the DWARF is closed. Functions keep the names that they were given. */
void source_functions_forget_entries(struct source_functions *functions);

void source_functions_free(struct source_functions *functions);
