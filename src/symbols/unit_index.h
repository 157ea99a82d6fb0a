/*
 * The scopes of DWARF units, found in one walk over each. libdw's own searches walk a unit for every question, which
 * is quadratic over a profile.
 */
#pragma once
#include "base/hash.h"
#include "symbols/die.h"
#include "symbols/range_map.h"

/* A namespace, a class, a function or an inlined call. Index 0 is the unit itself. */
struct scope {
    Dwarf_Die die;
    uint32_t parent;
};

/* A copy of a function that was not inlined. */
struct instance {
    const void *declaration; /* the `addr` of its entry */
    uint64_t address;
};

struct unit_index {
    Dwarf_CU *key;
    struct scope *scopes; /* in the order of the file */
    size_t scope_count, scope_capacity;
    struct instance *instances;
    size_t instance_count, instance_capacity;
    struct range_map code;        /* to indexes of scopes */
    struct line_span *line_spans; /* see unit_lines.h */
    size_t line_span_count;
    UT_hash_handle hh;
};

/* Start from {0}, and set the first two. */
struct unit_indexes {
    struct dwarf_files *files;
    uint64_t code_start; /* what the linker discarded is still described, at addresses below this */
    struct unit_index *table;
    size_t bytes_read;
    bool failed; /* memory ran out */
};

/* libdw aborts if a unit's table of abbreviations can't grow, so ask this before reading a unit's entries. */
bool libdw_has_room(void);

/* NULL if the unit is damaged or memory runs out. */
struct unit_index *unit_index_of(struct unit_indexes *indexes, Dwarf_CU *key);

/* Adds the addresses that an entry covers. */
void unit_add_ranges(struct unit_indexes *indexes, Dwarf_Die *die, struct range_map *map, uint32_t value);

/* The scope that an entry is declared in, or NULL at the top of its unit. */
Dwarf_Die *unit_enclosing_scope(struct unit_indexes *indexes, const Dwarf_Die *die);

void unit_indexes_clear(struct unit_indexes *indexes);
