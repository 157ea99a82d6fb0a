/* One module's files, and what has been read from them. Each part is read when it is first needed. */
#pragma once
#include "symbols/debug_info.h"

struct binary {
    uint32_t module;
    const char *path;
    const char *build_id; /* hex */
    struct name_pool pool;

    struct elf_file file;
    struct elf_file debug_file;
    int file_error;    /* why `file` is closed */
    int passing_error; /* what kept debug information from being read, if a later try may go better */

    struct symbol_table symbols;
    struct debug_info *debug_info;
    struct debug_store *store;
    bool has_read_symbols;
    bool has_read_debug_info;
};

/* NULL if memory runs out. A file that can't be found is no failure: its code is then known by offsets. */
struct binary *binary_open(uint32_t module);

/* For a module from module_add_foreign. It takes over the file, which may be closed, unless memory runs out. */
struct binary *binary_from_file(uint32_t module, const char *path, struct elf_file *file);

/* For a module of a stored profile. It borrows the strings, and takes the file over even if memory runs out. */
struct binary *binary_from_debug_file(const char *path, const char *build_id, struct elf_file *debug_file,
                                      struct debug_store *store);

void binary_close(struct binary *binary);

/* Whether memory ran out, so that answers may have been incomplete. */
bool binary_has_failed(const struct binary *binary);

/* False if it is better opened afresh: a file has been written over, or could not be read. */
bool binary_is_sound(const struct binary *binary);

const struct symbol_table *binary_symbols(struct binary *binary);

/* The same, ready for symbol_table_find_variable. */
const struct symbol_table *binary_variables(struct binary *binary);

/* Its debug file gives only symbols. */
bool is_part_of_glibc(const char *path);

/* The file whose DWARF is to be used, or NULL. */
const struct elf_file *binary_dwarf_file(struct binary *binary);

/* Adds the code of every inlined call of the wanted functions. This reads all of the DWARF. */
void binary_find_inlined(struct binary *binary, const struct function_filter *filter, struct range_map *code);

/* See prefetch.h. */
void binary_prefetch(struct binary *binary, const uint64_t *addresses, size_t count);

/* Gives at least one frame, and a name for each. The strings last as long as the binary. */
void binary_locate(struct binary *binary, uint64_t address, struct source_location *location);
