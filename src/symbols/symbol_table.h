/* A module's functions by address: named by its symbols, or else only delimited by .eh_frame. */
#pragma once
#include <link.h>

#include "base/buffer.h"
#include "symbols/elf_file.h"
#include "symbols/range_map.h"

/* Start from {0}. It borrows from the files that it was read from. */
struct symbol_table {
    const ElfW(Sym) * symbols;
    size_t count;
    const char *strings;
    size_t strings_size;
    bool is_complete; /* has static functions too, not only exported ones */

    /* The values are indexes of symbols. */
    struct range_map sized;
    struct range_map unsized; /* labels in assembly, each to the end of its section */
    struct range_map sources; /* from indexes of local symbols, to the symbol that names their source file */
    struct range_map eh_frame_ranges;
    struct range_map variables; /* empty until they are asked for */

    struct range_map names; /* from hashes of names, to indexes in `sized`; empty until many have been searched for */
    size_t name_searches;

    struct buffer copied_symbols;
    struct buffer copied_strings;
    bool failed; /* memory ran out */
};

struct symbol {
    const char *name; /* NULL if only .eh_frame knows of it */
    const char *file; /* known only for some static functions; else "" */
    uint64_t start;
};

/* Takes the fullest table of the two files. Either may be closed. */
void symbol_table_read(struct symbol_table *table, const struct elf_file *file, const struct elf_file *debug_file);

/* For a module whose file is lost: copies what the loader keeps in memory. */
void symbol_table_copy(struct symbol_table *table, const struct dl_phdr_info *object);

/* The best known of the names for the code at `address`. If nothing is known, a nameless function that starts there. */
struct symbol symbol_table_find(const struct symbol_table *table, uint64_t address);

/* The same, but a part or clone such as "parse.cold" gives way to the function that it was made from. */
struct symbol symbol_table_find_whole(struct symbol_table *table, uint64_t address);

/*
 * The variable that holds `address`, once they are indexed; or else all zeros. A namesake is another variable with that
 * name in the source.
 */
void symbol_table_index_variables(struct symbol_table *table);
struct symbol symbol_table_find_variable(const struct symbol_table *table, uint64_t address, bool *has_namesake);

/* The address of the exported function with this name, or 0. */
uint64_t symbol_table_exported(const struct symbol_table *table, const char *name);

const char *symbol_table_name(const struct symbol_table *table, uint32_t index);

void symbol_table_free(struct symbol_table *table);
