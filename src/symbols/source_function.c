#include "symbols/source_function.h"

#include <dwarf.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

#define QUALIFIERS_MAX 32

struct known_function {
    const void *key; /* a declaration's entry, or a pooled string that says where it is in the source */
    struct source_function function;
    UT_hash_handle hh;
};

static const char *text_attribute(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

uint32_t number_attribute(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word value;
    return dwarf_formudata(dwarf_attr_integrate(die, name, &attribute), &value) == 0 ? (uint32_t)value : 0;
}

const char *source_path(struct name_pool *pool, Dwarf_CU *unit, const char *path)
{
    Dwarf_Die root;
    if (!path || !dwarf_cu_die(unit, &root, NULL, NULL, NULL, NULL, NULL, NULL))
        return "";
    /* A relative folder comes from a prefix map, and libdw has already put it before the files that are in it. */
    const char *folder = text_attribute(&root, DW_AT_comp_dir);
    return name_pool_path(pool, folder && *folder == '/' ? folder : NULL, path);
}

/* dwarf_decl_file takes file 0 for "none", but since DWARF 5 it is the main source file, and clang uses it. */
const char *source_path_attribute(struct name_pool *pool, Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word index;
    Dwarf_Die root;
    Dwarf_Half version;
    Dwarf_Files *files;
    if (dwarf_formudata(dwarf_attr_integrate(die, name, &attribute), &index) != 0 ||
        !dwarf_cu_die(attribute.cu, &root, &version, NULL, NULL, NULL, NULL, NULL) || (index == 0 && version < 5) ||
        dwarf_getsrcfiles(&root, &files, NULL) != 0)
        return "";
    return source_path(pool, attribute.cu, dwarf_filesrc(files, index, NULL, NULL));
}

static const char *name_of_scope(Dwarf_Die *scope, bool holds_call_operator)
{
    const char *name = text_attribute(scope, DW_AT_name);
    if (name)
        return name;
    if (dwarf_tag(scope) == DW_TAG_namespace)
        return "(anonymous namespace)";
    return holds_call_operator ? "{lambda}" : "{unnamed type}";
}

static void append_qualifiers(struct source_functions *functions, Dwarf_Die *inner, struct buffer *out, int depth)
{
    Dwarf_Die *enclosing = depth < QUALIFIERS_MAX ? unit_enclosing_scope(functions->indexes, inner) : NULL;
    /* A nested function of GNU C goes by its own name. */
    if (!enclosing || (dwarf_tag(inner) == DW_TAG_subprogram && dwarf_tag(enclosing) == DW_TAG_subprogram))
        return;
    Dwarf_Die scope = declaration_of(*enclosing);
    append_qualifiers(functions, &scope, out, depth + 1);
    const char *name = text_attribute(inner, DW_AT_name);
    buffer_append_text(out, name_of_scope(&scope, name && starts_with(name, "operator()")));
    buffer_append_text(out, "::");
}

void append_qualified_name(struct source_functions *functions, Dwarf_Die *die, struct buffer *out)
{
    const char *name = text_attribute(die, DW_AT_name);
    if (!name)
        return;
    Dwarf_Die declaration = declaration_of(*die);
    append_qualifiers(functions, &declaration, out, 0);
    append_function_name(out, name, true);
}

static const char *mangled_name(Dwarf_Die *die)
{
    const char *name = text_attribute(die, DW_AT_linkage_name);
    if (!name)
        name = text_attribute(die, DW_AT_MIPS_linkage_name);
    return name && is_mangled(name) ? name : NULL;
}

/* gcc records no mangled name for what has internal linkage, but a copy that was not inlined has a symbol. */
static const char *mangled_name_of_instance(struct source_functions *functions, Dwarf_Die *die, const void *declaration)
{
    const struct unit_index *unit = unit_index_of(functions->indexes, die->cu);
    for (size_t i = 0; unit && i < unit->instance_count; i++) {
        if (unit->instances[i].declaration != declaration)
            continue;
        const char *name = symbol_table_find(functions->symbols, unit->instances[i].address).name;
        return name && is_mangled(name) ? name : NULL;
    }
    return NULL;
}

/* Returns what is known under the key, which is `function` if it is the first. */
static struct source_function remember(struct source_functions *functions, const void *key,
                                       struct source_function function)
{
    struct known_function *known;
    HASH_FIND_PTR(functions->known, &key, known);
    if (known)
        return known->function;
    known = malloc(sizeof *known);
    if (known) {
        *known = (struct known_function){.key = key, .function = function};
        HASH_ADD_PTR(functions->known, key, known);
        if (HASH_WAS_ADDED(known))
            return function;
    }
    free(known);
    functions->pool->failed = true;
    return function;
}

static struct source_function name_without_linkage(struct source_functions *functions, Dwarf_Die *die,
                                                   const void *declaration, struct source_function function)
{
    buffer_truncate(&functions->draft, 0);
    append_qualified_name(functions, die, &functions->draft);
    functions->pool->failed |= functions->draft.failed;
    const char *qualified = buffer_text(&functions->draft);
    const char *mangled = mangled_name_of_instance(functions, die, declaration);
    if (mangled)
        function.name = name_pool_function_name(functions->pool, mangled);
    else if (*qualified)
        function.name = name_pool_printf(functions->pool, "%s", qualified);
    /*
     * A static function in a header may have a symbol in one unit and none in the next, so the first name stands for
     * all. Not so for templates and lambdas, where different functions share a place in the source.
     */
    if (!function.line || strpbrk(qualified, "<{"))
        return function;
    const char *place = name_pool_printf(functions->pool, "%s %s:%u:%u", qualified, function.file, function.line,
                                         number_attribute(die, DW_AT_decl_column));
    return remember(functions, place, function);
}

struct source_function source_function_of(struct source_functions *functions, Dwarf_Die *die)
{
    const void *declaration = declaration_of(*die).addr;
    struct known_function *known;
    HASH_FIND_PTR(functions->known, &declaration, known);
    if (known)
        return known->function;
    struct source_function function = {
        .file = source_path_attribute(functions->pool, die, DW_AT_decl_file),
        .line = number_attribute(die, DW_AT_decl_line),
    };
    const char *mangled = mangled_name(die);
    if (mangled)
        function.name = name_pool_function_name(functions->pool, mangled);
    else
        function = name_without_linkage(functions, die, declaration, function);
    return remember(functions, declaration, function);
}

void source_functions_free(struct source_functions *functions)
{
    struct known_function *known = functions->known;
    HASH_CLEAR(hh, functions->known);
    for (struct known_function *next; known; known = next) {
        next = known->hh.next;
        free(known);
    }
    buffer_free(&functions->draft);
}
