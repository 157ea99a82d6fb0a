#include "symbols/outlined.h"

#include <dwarf.h>

#include "base/text.h"
#include "symbols/names.h"
#include "symbols/unit_lines.h"

/* 0 if all copies in the unit were inlined. */
static uint64_t address_of_function(struct unit_indexes *indexes, Dwarf_Die *die)
{
    const void *declaration = die_declaration(indexes->files, *die).addr;
    const struct unit_index *unit = unit_index_of(indexes, die->cu);
    for (size_t i = 0; unit && i < unit->instance_count; i++)
        if (unit->instances[i].declaration == declaration)
            return unit->instances[i].address;
    return 0;
}

/* gcc records no mangled name for what has internal linkage. */
const char *symbol_of_function(struct unit_indexes *indexes, const struct symbol_table *symbols, Dwarf_Die *die)
{
    const char *name = die_text(indexes->files, die, DW_AT_linkage_name);
    if (!name)
        name = die_text(indexes->files, die, DW_AT_MIPS_linkage_name);
    if (name && is_mangled(name))
        return name;
    uint64_t address = address_of_function(indexes, die);
    return address ? symbol_table_find(symbols, address).name : NULL;
}

bool is_clang_region(struct dwarf_files *files, Dwarf_Die *die)
{
    const char *name = die_text(files, die, DW_AT_name);
    if (!name)
        name = die_text(files, die, DW_AT_linkage_name);
    return name && (starts_with(name, ".omp") || strstr(name, ".omp_outlined"));
}

/* The region is declared at its pragma, where its function has the code that starts it. */
static Dwarf_Die *owner_of_clang_region(struct unit_indexes *indexes, struct unit_index *unit, Dwarf_Die *die)
{
    Dwarf_Files *files;
    if (dwarf_getsrcfiles(&unit->scopes[0].die, &files, NULL) != 0)
        return NULL;
    struct line_query query = {
        .file = dwarf_filesrc(files, die_number(indexes->files, die, DW_AT_decl_file), NULL, NULL),
        .line = die_number(indexes->files, die, DW_AT_decl_line),
        .address = address_of_function(indexes, die),
        .is_excluded = is_clang_region,
    };
    Dwarf_Addr base, end;
    if (!query.address)
        dwarf_ranges(die, 0, &base, &query.address, &end);
    return query.file ? unit_function_at_line(indexes, unit, query) : NULL;
}

static bool is_same_stem(const char *symbol, struct symbol_stem stem)
{
    struct symbol_stem own = symbol_stem(symbol);
    return own.length == stem.length && memcmp(own.text, stem.text, stem.length) == 0;
}

/* gcc gives the body its coroutine's name, which overloads share. A coroutine that was only inlined may lack a symbol.
 */
static Dwarf_Die *find_by_stem(struct unit_indexes *indexes, const struct symbol_table *symbols,
                               struct unit_index *unit, const char *name, struct symbol_stem stem)
{
    Dwarf_Die *without_symbol = NULL;
    for (size_t i = 1; i < unit->scope_count; i++) {
        Dwarf_Die *die = &unit->scopes[i].die;
        const char *own_name = dwarf_tag(die) == DW_TAG_subprogram && !dwarf_hasattr(die, DW_AT_declaration)
                                   ? die_text(indexes->files, die, DW_AT_name)
                                   : NULL;
        if (!own_name || (name && strcmp(own_name, name) != 0))
            continue;
        const char *symbol = symbol_of_function(indexes, symbols, die);
        if (symbol && !symbol_is_outlined(symbol) && is_same_stem(symbol, stem))
            return die;
        if (!symbol && name && !without_symbol && die_number(indexes->files, die, DW_AT_decl_line))
            without_symbol = die;
    }
    return without_symbol;
}

Dwarf_Die *outlined_from(struct unit_indexes *indexes, const struct symbol_table *symbols, Dwarf_Die *die)
{
    struct unit_index *unit = unit_index_of(indexes, die->cu);
    if (!unit)
        return NULL;
    if (is_clang_region(indexes->files, die))
        return owner_of_clang_region(indexes, unit, die);
    const char *name = die_text(indexes->files, die, DW_AT_name);
    if (name && symbol_is_outlined(name)) { /* gcc's region, which it mostly declares inside its function */
        Dwarf_Die declaration = die_declaration(indexes->files, *die);
        Dwarf_Die *scope = unit_enclosing_scope(indexes, &declaration);
        return scope && dwarf_tag(scope) == DW_TAG_subprogram
                   ? scope
                   : find_by_stem(indexes, symbols, unit, NULL, symbol_stem(name));
    }
    const char *symbol = symbol_of_function(indexes, symbols, die);
    return symbol && symbol_is_outlined(symbol) ? find_by_stem(indexes, symbols, unit, name, symbol_stem(symbol))
                                                : NULL;
}
