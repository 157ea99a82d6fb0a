#include "symbols/binary.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/text.h"
#include "symbols/file_search.h"
#include "symbols/loaded.h"
#include "symbols/plt.h"

static void set_names(struct binary *binary, const char *path)
{
    const struct code_module *record = module_by_number(binary->module);
    struct buffer hex = {0};
    binary->path = name_pool_path(&binary->pool, NULL, path);
    append_hex(&hex, record->build_id, record->build_id_size);
    binary->build_id = name_pool_printf(&binary->pool, "%s", buffer_text(&hex));
    binary->pool.failed |= hex.failed;
    buffer_free(&hex);
}

struct binary *binary_open(uint32_t module)
{
    struct binary *binary = calloc(1, sizeof *binary);
    if (!binary)
        return NULL;
    struct buffer path = {0};
    binary->module = module;
    binary->file_error = search_module_file(module, &binary->file, &path);
    set_names(binary, buffer_text(&path));
    binary->pool.failed |= path.failed;
    buffer_free(&path);
    return binary;
}

struct binary *binary_from_file(uint32_t module, const char *path, struct elf_file *file)
{
    struct binary *binary = calloc(1, sizeof *binary);
    if (!binary)
        return NULL;
    *binary = (struct binary){.module = module, .file = *file};
    *file = (struct elf_file){0};
    set_names(binary, path);
    return binary;
}

struct binary *binary_from_debug_file(const char *path, const char *build_id, struct elf_file *debug_file,
                                      struct debug_store *store)
{
    struct binary *binary = calloc(1, sizeof *binary);
    if (!binary) {
        elf_file_close(debug_file);
        return NULL;
    }
    *binary = (struct binary){
        .path = path,
        .build_id = build_id,
        .debug_file = *debug_file,
        .store = store,
        .has_read_symbols = true,
    };
    *debug_file = (struct elf_file){0};
    symbol_table_read(&binary->symbols, &binary->debug_file, &binary->debug_file);
    return binary;
}

void binary_close(struct binary *binary)
{
    if (!binary)
        return;
    debug_info_close(binary->debug_info);
    symbol_table_free(&binary->symbols);
    elf_file_close(&binary->debug_file);
    elf_file_close(&binary->file);
    name_pool_free(&binary->pool);
    free(binary);
}

bool binary_has_failed(const struct binary *binary)
{
    return binary->pool.failed || binary->symbols.failed;
}

bool binary_is_sound(const struct binary *binary)
{
    return !binary_has_failed(binary) && !binary->file_error && !binary->passing_error &&
           elf_file_is_intact(&binary->file) && elf_file_is_intact(&binary->debug_file) &&
           (!binary->debug_info || debug_info_is_intact(binary->debug_info));
}

static void remember_if_passing(struct binary *binary, int error)
{
    if (error_is_passing(error))
        binary->passing_error = error;
}

static void copy_symbols(const struct dl_phdr_info *object, void *symbols)
{
    symbol_table_free(symbols);
    symbol_table_copy(symbols, object);
}

const struct symbol_table *binary_symbols(struct binary *binary)
{
    if (binary->has_read_symbols)
        return &binary->symbols;
    binary->has_read_symbols = true;
    if (!debug_info_size(&binary->file) && !binary->debug_file.elf)
        remember_if_passing(binary,
                            search_debug_file(binary->module, binary->path, &binary->file, &binary->debug_file));
    symbol_table_read(&binary->symbols, &binary->file, &binary->debug_file);
    if (!binary->symbols.symbols && !binary->symbols.failed)
        loaded_visit(binary->module, copy_symbols, &binary->symbols);
    return &binary->symbols;
}

const struct symbol_table *binary_variables(struct binary *binary)
{
    binary_symbols(binary);
    symbol_table_index_variables(&binary->symbols);
    return &binary->symbols;
}

bool is_part_of_glibc(const char *path)
{
    static const char *const prefixes[] = {"libc.so.", "libm.so.", "ld-linux"};
    return starts_with_any(path_file_name(path), prefixes, ARRAY_LENGTH(prefixes));
}

const struct elf_file *binary_dwarf_file(struct binary *binary)
{
    binary_symbols(binary);
    if (debug_info_size(&binary->file))
        return &binary->file;
    /*
     * glibc is in every profile, and valgrind or gdb bring in its debug package unasked. Unpacking that costs many
     * times what the rest of a small profile does, so it gives only its symbols.
     */
    return debug_info_size(&binary->debug_file) && !is_part_of_glibc(binary->path) ? &binary->debug_file : NULL;
}

static struct debug_info *debug_info_of(struct binary *binary)
{
    if (!binary->has_read_debug_info) {
        binary->has_read_debug_info = true;
        const struct elf_file *file = binary_dwarf_file(binary);
        if (file)
            remember_if_passing(
                binary, debug_info_open(file, &binary->symbols, &binary->pool, binary->store, &binary->debug_info));
    }
    return binary_has_failed(binary) ? NULL : binary->debug_info;
}

/* DWARF is what takes memory. Without it the profile still has names. */
static void give_up_debug_info(struct binary *binary)
{
    debug_info_close(binary->debug_info);
    binary->debug_info = NULL;
    binary->passing_error = ENOMEM;
}

void binary_find_inlined(struct binary *binary, const struct function_filter *filter, struct range_map *code)
{
    struct debug_info *info = debug_info_of(binary);
    if (info && !debug_info_find_inlined(info, filter, code))
        give_up_debug_info(binary);
}

void binary_prefetch(struct binary *binary, const uint64_t *addresses, size_t count)
{
    struct debug_info *info = debug_info_of(binary);
    if (info && !debug_info_prefetch(info, addresses, count))
        give_up_debug_info(binary);
}

/* Without a line, only the hash that ends the symbol tells one of a Rust function's closures from the next. */
static const char *name_of_symbol(struct name_pool *pool, const char *symbol)
{
    const char *name = name_pool_function_name(pool, symbol);
    struct symbol_stem stem = symbol_stem(symbol);
    if (!ends_with(name, RUST_CLOSURE) || !is_mangled(symbol))
        return name;
    return name_pool_printf(pool, "%s[hash %.4s]", name, stem.text + stem.length - strlen("cdefE"));
}

static void name_by_symbol(struct binary *binary, uint64_t address, struct source_location *location)
{
    struct source_function *function = &location->frames[location->count - 1].function;
    struct name_pool *pool = &binary->pool;
    const char *target = plt_target(&binary->file, &binary->symbols, address);
    if (target) {
        function->name = name_pool_printf(pool, "%s@plt", name_pool_function_name(pool, target));
        location->lacks_debug_info = false;
        return;
    }
    struct symbol symbol = symbol_table_find_whole(&binary->symbols, address);
    function->name = symbol.name ? name_of_symbol(pool, symbol.name)
                                 : name_pool_printf(pool, "%s+0x%" PRIx64, path_file_name(binary->path), symbol.start);
    if (!*function->file)
        function->file = symbol.file;
}

static bool is_split_off(const struct symbol_table *symbols, uint64_t address)
{
    const char *name = symbol_table_find(symbols, address).name;
    return name && strstr(name, ".part.");
}

void binary_locate(struct binary *binary, uint64_t address, struct source_location *location)
{
    struct debug_info *info = debug_info_of(binary);
    location->count = 0;
    if (info && !debug_info_locate(info, address, location)) {
        give_up_debug_info(binary);
        location->count = 0;
    }
    location->lacks_debug_info = !binary->debug_info || !debug_info_describes_code(binary->debug_info);
    /* Without DWARF an inlined first half leaves no frame, and a call of the rest would look the same as recursion. */
    location->continues_caller = location->count && is_split_off(&binary->symbols, address);
    if (!location->count)
        location->frames[location->count++] = (struct source_frame){.function.file = ""};
    for (size_t i = 0; i + 1 < location->count; i++)
        if (!location->frames[i].function.name)
            location->frames[i].function.name = "[inlined]";
    if (!location->frames[location->count - 1].function.name)
        name_by_symbol(binary, address, location);
}
