#include "symbols/unit_index.h"

#include <dwarf.h>
#include <stdlib.h>

#include "base/array.h"

/* This only bounds the work on a damaged file. */
#define NESTING_MAX 512

/* Several times the largest such table, and too small for malloc to map it apart. */
#define ROOM_FOR_ABBREVIATIONS (96 * 1024)

bool libdw_has_room(void)
{
    void *volatile room = malloc(ROOM_FOR_ABBREVIATIONS);
    bool has_room = room != NULL;
    free(room);
    return has_room;
}

void unit_add_ranges(struct unit_indexes *indexes, Dwarf_Die *die, struct range_map *map, uint32_t value)
{
    Dwarf_Addr base, start, end;
    for (ptrdiff_t position = 0; (position = dwarf_ranges(die, position, &base, &start, &end)) > 0;)
        if (start >= indexes->code_start && !range_map_add(map, start, end, value))
            indexes->failed = true;
}

static uint32_t add_scope(struct unit_indexes *indexes, struct unit_index *unit, const Dwarf_Die *die, uint32_t parent)
{
    bool is_full = unit->scope_count == unit->scope_capacity;
    if (is_full && !(ARRAY_RESERVE(unit->scopes, unit->scope_capacity, unit->scope_count + 1) && libdw_has_room())) {
        indexes->failed = true;
        return 0;
    }
    unit->scopes[unit->scope_count] = (struct scope){*die, parent};
    return (uint32_t)unit->scope_count++;
}

static uint32_t add_function(struct unit_indexes *indexes, struct unit_index *unit, Dwarf_Die *die, uint32_t parent)
{
    uint32_t scope = add_scope(indexes, unit, die, parent);
    size_t first_range = unit->code.count;
    unit_add_ranges(indexes, die, &unit->code, scope);
    if (unit->code.count == first_range || dwarf_tag(die) != DW_TAG_subprogram)
        return scope;
    struct instance instance = {die_declaration(indexes->files, *die).addr, unit->code.ranges[first_range].start};
    if (ARRAY_RESERVE(unit->instances, unit->instance_capacity, unit->instance_count + 1))
        unit->instances[unit->instance_count++] = instance;
    else
        indexes->failed = true;
    return scope;
}

static void add_children(struct unit_indexes *indexes, struct unit_index *unit, Dwarf_Die *die, uint32_t parent,
                         int depth)
{
    Dwarf_Die child;
    if (indexes->failed || depth > NESTING_MAX || dwarf_child(die, &child) != 0)
        return;
    do {
        switch (dwarf_tag(&child)) {
        case DW_TAG_subprogram:
        case DW_TAG_inlined_subroutine:
            add_children(indexes, unit, &child, add_function(indexes, unit, &child, parent), depth + 1);
            break;
        case DW_TAG_namespace:
        case DW_TAG_module:
        case DW_TAG_class_type:
        case DW_TAG_structure_type:
        case DW_TAG_union_type:
            add_children(indexes, unit, &child, add_scope(indexes, unit, &child, parent), depth + 1);
            break;
        case DW_TAG_lexical_block:
        case DW_TAG_try_block:
        case DW_TAG_catch_block:
            add_children(indexes, unit, &child, parent, depth + 1);
            break;
        default:
            break;
        }
    } while (!indexes->failed && dwarf_siblingof(&child, &child) == 0);
}

static struct unit_index *add_unit(struct unit_indexes *indexes, Dwarf_CU *key)
{
    struct unit_index *unit = calloc(1, sizeof *unit);
    if (unit) {
        unit->key = key;
        HASH_ADD_PTR(indexes->table, key, unit);
        if (HASH_WAS_ADDED(unit))
            return unit;
    }
    free(unit);
    indexes->failed = true;
    return NULL;
}

struct unit_index *unit_index_of(struct unit_indexes *indexes, Dwarf_CU *key)
{
    struct unit_index *unit;
    Dwarf_Die root;
    HASH_FIND_PTR(indexes->table, &key, unit);
    if (!unit && dwarf_cu_die(key, &root, NULL, NULL, NULL, NULL, NULL, NULL) && (unit = add_unit(indexes, key))) {
        die_load_unit(indexes->files, &root);
        add_children(indexes, unit, &root, add_scope(indexes, unit, &root, 0), 0);
        range_map_sort(&unit->code);
        indexes->bytes_read += unit->scope_count ? dwarf_cuoffset(&unit->scopes[unit->scope_count - 1].die) : 0;
    }
    return indexes->failed ? NULL : unit;
}

static int compare_with_scope(const void *position, const void *scope)
{
    const void *other = ((const struct scope *)scope)->die.addr;
    return (position > other) - (position < other);
}

Dwarf_Die *unit_enclosing_scope(struct unit_indexes *indexes, const Dwarf_Die *die)
{
    struct unit_index *unit = unit_index_of(indexes, die->cu);
    if (!unit)
        return NULL;
    const struct scope *scope = bsearch(die->addr, unit->scopes, unit->scope_count, sizeof *scope, compare_with_scope);
    return scope && scope->parent ? &unit->scopes[scope->parent].die : NULL;
}

void unit_indexes_clear(struct unit_indexes *indexes)
{
    struct unit_index *unit = indexes->table;
    HASH_CLEAR(hh, indexes->table);
    for (struct unit_index *next; unit; unit = next) {
        next = unit->hh.next;
        free(unit->scopes);
        free(unit->instances);
        free(unit->line_spans);
        range_map_free(&unit->code);
        free(unit);
    }
}
