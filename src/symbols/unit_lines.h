/* What a unit's line table tells of functions whose own entries tell too little. Each call may read all of the table.
 */
#pragma once
#include "symbols/unit_index.h"

/* The lines of a function's own code, without what was inlined into it. */
struct line_span {
    const void *declaration; /* the `addr` of its entry */
    const char *file;        /* as libdw has it */
    uint32_t first_line, first_column, last_line;
};

/* Over all copies of the function in the unit. NULL if it has no line of its own. */
const struct line_span *unit_line_span(struct unit_indexes *indexes, struct unit_index *unit, const void *declaration);

/*
 * The function or inlined call that has code at `line` of `file`, or else closest above it; of several, the one nearest
 * below `address`. Those that `is_excluded` are passed over. NULL if there is none.
 */
struct line_query {
    const char *file; /* as libdw has it */
    uint32_t line;
    uint64_t address;
    bool (*is_excluded)(struct dwarf_files *files, Dwarf_Die *die);
};
Dwarf_Die *unit_function_at_line(struct unit_indexes *indexes, struct unit_index *unit, struct line_query query);
