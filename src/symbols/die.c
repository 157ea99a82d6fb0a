#include "symbols/die.h"

#include <dwarf.h>

/* This only bounds the work on a damaged file. */
#define REFERENCES_MAX 16

void die_load_unit(struct dwarf_files *files, Dwarf_Die *die)
{
    const uint8_t *header = (const uint8_t *)die->addr - dwarf_cuoffset(die);
    compressed_dwarf_load_unit(files->own.compressed, header);
    compressed_dwarf_load_unit(files->shared.compressed, header);
}

void die_load_lines(struct dwarf_files *files, Dwarf_Die *root)
{
    Dwarf *dwarf = dwarf_cu_getdwarf(root->cu);
    struct dwarf_file *file = dwarf == files->shared.dwarf ? &files->shared : &files->own;
    Dwarf_Attribute attribute;
    Dwarf_Word offset;
    if (dwarf == file->dwarf && dwarf_formudata(dwarf_attr(root, DW_AT_stmt_list, &attribute), &offset) == 0)
        compressed_dwarf_load_lines(file->compressed, offset);
    die_text(files, root, DW_AT_comp_dir);
    die_text(files, root, DW_AT_dwo_name);
    die_text(files, root, DW_AT_GNU_dwo_name);
}

bool die_follow(struct dwarf_files *files, Dwarf_Die *die, unsigned name, Dwarf_Die *target)
{
    Dwarf_Attribute reference;
    Dwarf_Die found;
    if (!dwarf_attr(die, name, &reference) || !dwarf_formref_die(&reference, &found))
        return false;
    if (found.cu != die->cu)
        die_load_unit(files, &found);
    *target = found;
    return true;
}

Dwarf_Die die_declaration(struct dwarf_files *files, Dwarf_Die die)
{
    for (int i = 0; i < REFERENCES_MAX; i++)
        if (!die_follow(files, &die, DW_AT_abstract_origin, &die) &&
            !die_follow(files, &die, DW_AT_specification, &die))
            break;
    return die;
}

Dwarf_Attribute *die_attribute(struct dwarf_files *files, Dwarf_Die *die, unsigned name, Dwarf_Attribute *result)
{
    if (files->own.compressed || files->shared.compressed)
        die_declaration(files, *die);
    return dwarf_attr_integrate(die, name, result);
}

const char *die_text(struct dwarf_files *files, Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    const char *text = dwarf_formstring(die_attribute(files, die, name, &attribute));
    compressed_dwarf_load_string(files->own.compressed, text);
    compressed_dwarf_load_string(files->shared.compressed, text);
    return text;
}

uint32_t die_number(struct dwarf_files *files, Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word value;
    return dwarf_formudata(die_attribute(files, die, name, &attribute), &value) == 0 ? (uint32_t)value : 0;
}
