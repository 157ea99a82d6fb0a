/* Lines and inlined frames, from DWARF. One thread at a time may use these, over all modules. */
#pragma once
#include "symbols/names.h"
#include "symbols/source_location.h"
#include "symbols/symbol_table.h"

struct debug_info;

/* Says whether a function is wanted, by its name with and without parameters, and its file. */
struct function_filter {
    const char *own_name; /* without qualifiers or template arguments: a quick first test */
    bool (*accepts)(const struct function_filter *filter, const char *name, const char *short_name, const char *file);
};

/* The size of the file's DWARF entries as stored, or 0 if it has none. */
uint64_t debug_info_size(const struct elf_file *file);

/* Returns 0 or an errno value. It borrows its arguments. */
int debug_info_open(const struct elf_file *file, const struct symbol_table *symbols, struct name_pool *pool,
                    struct debug_info **result);

/*
 * Each is false if memory ran out, and the information is then only fit to be closed. The first leaves the location
 * empty if nothing describes the address.
 */
bool debug_info_locate(struct debug_info *info, uint64_t address, struct source_location *location);
bool debug_info_find_inlined(struct debug_info *info, const struct function_filter *filter, struct range_map *code);

bool debug_info_is_intact(const struct debug_info *info);
void debug_info_close(struct debug_info *info);
