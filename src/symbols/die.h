/*
 * Reading DWARF's debugging information entries (DIEs). Use these in place of libdw's own functions for references,
 * strings and line tables: each first unpacks what it leads to.
 */
#pragma once
#include "symbols/dwarf_file.h"

struct dwarf_files {
    struct dwarf_file own;
    struct dwarf_file shared; /* into which dwz moved what several files have in common */
};

/* Makes all entries of the DIE's unit readable. */
void die_load_unit(struct dwarf_files *files, Dwarf_Die *die);

/* Makes readable what libdw needs for a unit's line table, and to find its .dwo file. */
void die_load_lines(struct dwarf_files *files, Dwarf_Die *root);

/* The entry that one of the DIE's own attributes refers to. `target` may be `die`. */
bool die_follow(struct dwarf_files *files, Dwarf_Die *die, unsigned name, Dwarf_Die *target);

/* Follows an inlined call, a clone or a definition to the entry that first declares the function. */
Dwarf_Die die_declaration(struct dwarf_files *files, Dwarf_Die die);

/* These look in the entries on the way to the declaration too. They give NULL or 0 if none has the attribute. */
Dwarf_Attribute *die_attribute(struct dwarf_files *files, Dwarf_Die *die, unsigned name, Dwarf_Attribute *result);
const char *die_text(struct dwarf_files *files, Dwarf_Die *die, unsigned name);
uint32_t die_number(struct dwarf_files *files, Dwarf_Die *die, unsigned name);
