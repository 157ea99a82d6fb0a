/* Gives a function in DWARF one name, file and line, whether it is met whole, as a clone or inlined. */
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
    struct known_function *known;
    struct buffer draft;
};

/* `die` is a function or an inlined call. */
struct source_function source_function_of(struct source_functions *functions, Dwarf_Die *die);

/* Appends the function's name with its namespaces and classes, but no parameters. */
void append_qualified_name(struct source_functions *functions, Dwarf_Die *die, struct buffer *out);

/* The path of a file in a unit's line table, or in an attribute such as DW_AT_call_file. "" if unknown. */
const char *source_path(struct name_pool *pool, Dwarf_CU *unit, const char *path);
const char *source_path_attribute(struct name_pool *pool, Dwarf_Die *die, unsigned name);

/* 0 if unknown. */
uint32_t number_attribute(Dwarf_Die *die, unsigned name);

void source_functions_free(struct source_functions *functions);
