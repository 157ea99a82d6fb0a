/* Lines and inlined frames, from DWARF. One thread at a time may use these, over all modules. */
#pragma once
#include "symbols/names.h"
#include "symbols/source_location.h"
#include "symbols/symbol_table.h"

struct debug_info;

/* Says whether a function is wanted. `short_name` is without parameters. */
struct function_filter {
    const char *own_name; /* without qualifiers or template arguments: a quick first test */
    bool (*accepts)(const struct function_filter *filter, const struct source_function *function,
                    const char *short_name);
};

/* Where the command finds debug files beyond the system's folder. The profiled process has no such store. */
struct debug_store {
    bool (*find)(struct debug_store *store, const uint8_t *build_id, size_t size, struct elf_file *file);
};

/* Why some or all of a file's DWARF can't be used. */
enum dwarf_fault {
    DWARF_SOUND,
    DWARF_DAMAGED,
    DWARF_ZSTD_UNSUPPORTED,
    DWARF_SHARED_FILE_MISSING,
    DWARF_DWO_MISSING,
    DWARF_PACKAGE_UNREAD,
};

/* The size of the file's DWARF entries as stored, or 0 if it has none. */
uint64_t debug_info_size(const struct elf_file *file);

/* Returns 0, or an errno value if a later try may go better. It borrows its arguments; `store` may be NULL. */
int debug_info_open(const struct elf_file *file, const struct symbol_table *symbols, struct name_pool *pool,
                    struct debug_store *store, struct debug_info **result);

/*
 * Each is false if memory ran out, and the information is then only fit to be closed. The first leaves the location
 * empty if nothing describes the address. The second adds the code that is the wanted functions' but lacks their
 * symbols: inlined calls, and outlined regions.
 */
bool debug_info_locate(struct debug_info *info, uint64_t address, struct source_location *location);
bool debug_info_find_inlined(struct debug_info *info, const struct function_filter *filter, struct range_map *code);

/* Answers for the addresses ahead of time, with few units in memory at once. False as above. */
bool debug_info_prefetch(struct debug_info *info, const uint64_t *addresses, size_t count);

/* As far as it has been read. */
enum dwarf_fault debug_info_fault(const struct debug_info *info);

bool debug_info_describes_code(const struct debug_info *info);
bool debug_info_is_intact(const struct debug_info *info);

/* Roughly the memory that a release would free. */
size_t debug_info_held_size(const struct debug_info *info);

/* Frees all but the answers that it has given. A new question reads the file again. */
void debug_info_release(struct debug_info *info);

/* For when no question will come for a while: closes any descriptor of libdw's, and drops the answers if they are many.
 */
void debug_info_rest(struct debug_info *info);

void debug_info_close(struct debug_info *info);
