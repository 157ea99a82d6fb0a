#include "symbols/qualified_name.h"

#include <dwarf.h>

#include "base/text.h"
#include "symbols/names.h"

#define QUALIFIERS_MAX 32
#define LAMBDAS_MAX 8
#define TYPES_VISITED_MAX 256

/* The lambdas among the template arguments of a function and its classes. */
struct lambdas {
    struct dwarf_files *files;
    Dwarf_Die closures[LAMBDAS_MAX];
    size_t count;
    size_t types_visited;
};

static bool is_class(Dwarf_Die *die)
{
    return dwarf_tag(die) == DW_TAG_structure_type || dwarf_tag(die) == DW_TAG_class_type;
}

static void add_template_arguments(struct lambdas *lambdas, Dwarf_Die *owner);

static void add_type_of(struct lambdas *lambdas, Dwarf_Die type)
{
    do {
        if (++lambdas->types_visited > TYPES_VISITED_MAX || !die_follow(lambdas->files, &type, DW_AT_type, &type))
            return;
    } while (!is_class(&type));
    if (die_text(lambdas->files, &type, DW_AT_name)) {
        add_template_arguments(lambdas, &type);
        return;
    }
    for (size_t i = 0; i < lambdas->count; i++)
        if (lambdas->closures[i].addr == type.addr)
            return;
    if (lambdas->count < LAMBDAS_MAX)
        lambdas->closures[lambdas->count++] = type;
}

static void add_template_arguments(struct lambdas *lambdas, Dwarf_Die *owner)
{
    const char *name = die_text(lambdas->files, owner, DW_AT_name);
    bool is_pack = dwarf_tag(owner) == DW_TAG_GNU_template_parameter_pack;
    Dwarf_Die child;
    if ((!is_pack && (!name || !strstr(name, "<lambda"))) || ++lambdas->types_visited > TYPES_VISITED_MAX ||
        dwarf_child(owner, &child) != 0)
        return;
    do {
        if (dwarf_tag(&child) == DW_TAG_template_type_parameter)
            add_type_of(lambdas, child);
        else if (dwarf_tag(&child) == DW_TAG_GNU_template_parameter_pack)
            add_template_arguments(lambdas, &child);
    } while (dwarf_siblingof(&child, &child) == 0);
}

static void append_position(struct dwarf_files *files, Dwarf_Die *die, struct buffer *out)
{
    buffer_printf(out, "%u:%u", die_number(files, die, DW_AT_decl_line), die_number(files, die, DW_AT_decl_column));
}

static bool is_member_of_closure(const char *name)
{
    return name && (starts_with(name, "operator()") || starts_with(name, "_FUN") ||
                    starts_with(name + (*name == '~'), "<lambda"));
}

static void append_scope(struct dwarf_files *files, Dwarf_Die *scope, const char *inner_name, struct buffer *out)
{
    const char *name = die_text(files, scope, DW_AT_name);
    if (name) {
        append_function_name(out, name, true);
    } else if (dwarf_tag(scope) == DW_TAG_namespace) {
        buffer_append_text(out, "(anonymous namespace)");
    } else if (is_member_of_closure(inner_name)) {
        buffer_append_text(out, "{lambda@");
        append_position(files, scope, out);
        buffer_append_char(out, '}');
    } else {
        buffer_append_text(out, "{unnamed type}");
    }
}

static void append_qualifiers(struct unit_indexes *indexes, Dwarf_Die *inner, struct lambdas *lambdas,
                              struct buffer *out, int depth)
{
    Dwarf_Die *enclosing = depth < QUALIFIERS_MAX ? unit_enclosing_scope(indexes, inner) : NULL;
    /* A nested function of GNU C goes by its own name. */
    if (enclosing && (dwarf_tag(inner) != DW_TAG_subprogram || dwarf_tag(enclosing) != DW_TAG_subprogram)) {
        Dwarf_Die scope = die_declaration(indexes->files, *enclosing);
        append_qualifiers(indexes, &scope, lambdas, out, depth + 1);
        append_scope(indexes->files, &scope, die_text(indexes->files, inner, DW_AT_name), out);
        buffer_append_text(out, "::");
    }
    add_template_arguments(lambdas, inner);
}

void append_qualified_name(struct unit_indexes *indexes, Dwarf_Die *die, struct buffer *out)
{
    const char *name = die_text(indexes->files, die, DW_AT_name);
    if (!name)
        return;
    Dwarf_Die declaration = die_declaration(indexes->files, *die);
    struct lambdas lambdas = {.files = indexes->files};
    append_qualifiers(indexes, &declaration, &lambdas, out, 0);
    append_function_name(out, name, true);
    for (size_t i = 0; i < lambdas.count; i++) {
        buffer_append_text(out, i == 0 ? "[lambda " : ", ");
        append_position(indexes->files, &lambdas.closures[i], out);
    }
    if (lambdas.count)
        buffer_append_char(out, ']');
}
