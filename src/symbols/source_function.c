#include "symbols/source_function.h"

#include <dwarf.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "symbols/outlined.h"
#include "symbols/qualified_name.h"
#include "symbols/unit_lines.h"

#define OUTLINING_DEPTH_MAX 16
#define SPAN_LINES_MAX 256

struct known_function {
    const void *key;
    struct source_function function;
    UT_hash_handle hh;
};

const char *source_path(struct source_functions *functions, Dwarf_CU *unit, const char *path)
{
    Dwarf_Die root;
    if (!path || !dwarf_cu_die(unit, &root, NULL, NULL, NULL, NULL, NULL, NULL))
        return "";
    /* A relative folder comes from a prefix map, and libdw has already put it before the files that are in it. */
    const char *folder = die_text(functions->indexes->files, &root, DW_AT_comp_dir);
    return name_pool_path(functions->pool, folder && *folder == '/' ? folder : NULL, path);
}

/* dwarf_decl_file takes file 0 for "none", but since DWARF 5 it is the main source file, and clang uses it. */
const char *source_path_attribute(struct source_functions *functions, Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word index;
    Dwarf_Die root;
    Dwarf_Half version;
    Dwarf_Files *files;
    if (dwarf_formudata(die_attribute(functions->indexes->files, die, name, &attribute), &index) != 0 ||
        !dwarf_cu_die(attribute.cu, &root, &version, NULL, NULL, NULL, NULL, NULL) || (index == 0 && version < 5))
        return "";
    die_load_lines(functions->indexes->files, &root);
    if (dwarf_getsrcfiles(&root, &files, NULL) != 0)
        return "";
    return source_path(functions, attribute.cu, dwarf_filesrc(files, index, NULL, NULL));
}

static const struct source_function *recall(struct known_function *table, const void *key)
{
    struct known_function *known;
    HASH_FIND_PTR(table, &key, known);
    return known ? &known->function : NULL;
}

/* Returns what is known under the key, which is `function` if it is the first. */
static struct source_function remember(struct source_functions *functions, struct known_function **table,
                                       const void *key, struct source_function function)
{
    const struct source_function *earlier = recall(*table, key);
    if (earlier)
        return *earlier;
    struct known_function *known = malloc(sizeof *known);
    if (known) {
        *known = (struct known_function){.key = key, .function = function};
        HASH_ADD_PTR(*table, key, known);
        if (HASH_WAS_ADDED(known))
            return function;
    }
    free(known);
    functions->pool->failed = true;
    return function;
}

static const char *place_of(struct source_functions *functions, const char *name, const char *file, uint32_t line,
                            uint32_t column)
{
    return name_pool_printf(functions->pool, "%s %s:%u:%u", name, file, line, column);
}

/* Each unit may have kept other lines of the function, so any line in common shows that two are the same. */
static struct source_function join_by_lines(struct source_functions *functions, struct source_function function,
                                            const struct line_span *span)
{
    uint32_t count =
        span->last_line - span->first_line < SPAN_LINES_MAX ? span->last_line - span->first_line + 1 : SPAN_LINES_MAX;
    const struct source_function *earlier = NULL;
    for (uint32_t i = 0; i < count && !earlier; i++)
        earlier =
            recall(functions->by_place, place_of(functions, function.name, function.file, span->first_line + i, 0));
    function = earlier ? *earlier : function;
    for (uint32_t i = 0; i < count; i++)
        remember(functions, &functions->by_place,
                 place_of(functions, function.name, function.file, span->first_line + i, 0), function);
    return function;
}

/*
 * With -gline-tables-only, clang records nothing of an inlined function but its own name, which in C++ many share. Its
 * lines then tell it from the others.
 */
static struct source_function place_by_lines(struct source_functions *functions, Dwarf_Die *die, Dwarf_Die *declaration,
                                             struct source_function function)
{
    struct unit_index *unit = unit_index_of(functions->indexes, die->cu);
    int language = unit ? dwarf_srclang(&unit->scopes[0].die) : 0;
    if (language != DW_LANG_C_plus_plus && language != DW_LANG_C_plus_plus_11 && language != DW_LANG_C_plus_plus_14)
        return function;
    const struct line_span *span = unit_line_span(functions->indexes, unit, declaration->addr);
    if (!span)
        return function;
    function.file = source_path(functions, die->cu, span->file);
    function.line = span->first_line;
    if (!starts_with(function.name, "operator()"))
        return join_by_lines(functions, function, span);
    function.name =
        name_pool_printf(functions->pool, "%s[line %u:%u]", function.name, span->first_line, span->first_column);
    return function;
}

/* gcc gives a lambda's place only to its class. */
static struct source_function place_of_declaration(struct source_functions *functions, Dwarf_Die *die,
                                                   Dwarf_Die *declaration)
{
    struct dwarf_files *files = functions->indexes->files;
    Dwarf_Die *scope =
        die_number(files, die, DW_AT_decl_line) ? NULL : unit_enclosing_scope(functions->indexes, declaration);
    if (scope && dwarf_tag(scope) == DW_TAG_structure_type && !die_text(files, scope, DW_AT_name))
        die = scope;
    return (struct source_function){
        .file = source_path_attribute(functions, die, DW_AT_decl_file),
        .line = die_number(files, die, DW_AT_decl_line),
    };
}

static struct source_function name_without_linkage(struct source_functions *functions, Dwarf_Die *die,
                                                   Dwarf_Die *declaration, struct source_function function)
{
    buffer_truncate(&functions->draft, 0);
    append_qualified_name(functions->indexes, die, &functions->draft);
    functions->pool->failed |= functions->draft.failed;
    const char *qualified = buffer_text(&functions->draft);
    if (!function.name && *qualified) {
        function.name = name_pool_printf(functions->pool, "%s", qualified);
        if (!function.line && dwarf_hasattr(declaration, DW_AT_inline) && !dwarf_hasattr(declaration, DW_AT_artificial))
            return place_by_lines(functions, die, declaration, function);
    }
    /*
     * A static function in a header may have a symbol in one unit and none in the next, so the first name stands for
     * all. Not so for templates and lambdas, where different functions share a place in the source.
     */
    if (!function.line || strpbrk(qualified, "<{"))
        return function;
    uint32_t column = die_number(functions->indexes->files, die, DW_AT_decl_column);
    return remember(functions, &functions->by_place,
                    place_of(functions, qualified, function.file, function.line, column), function);
}

static struct source_function describe(struct source_functions *functions, Dwarf_Die *die, Dwarf_Die *declaration)
{
    struct source_function function = place_of_declaration(functions, die, declaration);
    const char *symbol = symbol_of_function(functions->indexes, functions->symbols, die);
    if (symbol && is_mangled(symbol))
        function.name = name_pool_function_name(functions->pool, symbol);
    if (function.name && function.line && ends_with(function.name, RUST_CLOSURE))
        function.name = name_pool_printf(functions->pool, "%s[line %u]", function.name, function.line);
    bool has_linkage_name =
        dwarf_hasattr_integrate(die, DW_AT_linkage_name) || dwarf_hasattr_integrate(die, DW_AT_MIPS_linkage_name);
    return function.name && has_linkage_name ? function : name_without_linkage(functions, die, declaration, function);
}

static struct source_function find(struct source_functions *functions, Dwarf_Die *die, int depth)
{
    Dwarf_Die declaration = die_declaration(functions->indexes->files, *die);
    const struct source_function *known = recall(functions->by_entry, declaration.addr);
    if (known)
        return *known;
    Dwarf_Die *origin = depth < OUTLINING_DEPTH_MAX ? outlined_from(functions->indexes, functions->symbols, die) : NULL;
    struct source_function function =
        origin ? find(functions, origin, depth + 1) : describe(functions, die, &declaration);
    function.is_outlined = origin != NULL;
    return remember(functions, &functions->by_entry, declaration.addr, function);
}

struct source_function source_function_of(struct source_functions *functions, Dwarf_Die *die)
{
    return find(functions, die, 0);
}

static void free_table(struct known_function **table)
{
    struct known_function *known = *table;
    HASH_CLEAR(hh, *table);
    for (struct known_function *next; known; known = next) {
        next = known->hh.next;
        free(known);
    }
}

void source_functions_forget_entries(struct source_functions *functions)
{
    free_table(&functions->by_entry);
}

void source_functions_free(struct source_functions *functions)
{
    free_table(&functions->by_entry);
    free_table(&functions->by_place);
    buffer_free(&functions->draft);
}
