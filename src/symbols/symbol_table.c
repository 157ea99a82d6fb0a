#include "symbols/symbol_table.h"

#include <errno.h>
#include <string.h>

#include "base/fnv.h"
#include "base/text.h"
#include "symbols/eh_frame_ranges.h"
#include "symbols/loaded.h"
#include "symbols/mini_debug_info.h"
#include "symbols/names.h"

/* A search by name reads every symbol, and making an index costs as much as this many. */
#define SEARCHES_BEFORE_INDEX 50

struct symbol_section {
    const ElfW(Sym) * symbols;
    size_t count;
    const char *strings;
    size_t strings_size;
};

const char *symbol_table_name(const struct symbol_table *table, uint32_t index)
{
    size_t offset = table->symbols[index].st_name;
    return offset < table->strings_size ? table->strings + offset : "";
}

static unsigned binding_of(const struct symbol_table *table, uint32_t index)
{
    return ELF64_ST_BIND(table->symbols[index].st_info);
}

/* 0 unless the symbol is inside a section of code. */
static uint64_t end_of_code_section(Elf *elf, const ElfW(Sym) * symbol)
{
    GElf_Shdr header;
    if (!elf || !gelf_getshdr(elf_getscn(elf, symbol->st_shndx), &header) || !(header.sh_flags & SHF_EXECINSTR) ||
        symbol->st_value < header.sh_addr)
        return 0;
    return header.sh_addr + header.sh_size;
}

/* Not aarch64's "$x", an assembler's local label, or the linker's mark for the bounds of a section. */
static bool could_name_function(const char *label)
{
    return *label != '$' && *label != '.' && strncmp(label, "__start_", 8) != 0 && strncmp(label, "__stop_", 7) != 0;
}

static bool index_symbol(struct symbol_table *table, Elf *elf, uint32_t index)
{
    const ElfW(Sym) *symbol = &table->symbols[index];
    unsigned type = ELF64_ST_TYPE(symbol->st_info);
    bool is_function = type == STT_FUNC || type == STT_GNU_IFUNC;
    if (symbol->st_shndx == SHN_UNDEF || !symbol->st_name || (!is_function && type != STT_NOTYPE))
        return true;
    if (is_function && symbol->st_size)
        return range_map_add(&table->sized, symbol->st_value, symbol->st_value + symbol->st_size, index);
    if (!table->is_complete || !could_name_function(symbol_table_name(table, index)))
        return true;
    return range_map_add(&table->unsized, symbol->st_value, end_of_code_section(elf, symbol), index);
}

static void index_symbols(struct symbol_table *table, Elf *elf, size_t count)
{
    table->count = count;
    for (uint32_t i = 1; i < count && !table->failed; i++) {
        if (ELF64_ST_TYPE(table->symbols[i].st_info) == STT_FILE)
            table->failed = !range_map_add(&table->sources, i, UINT64_MAX, i);
        else
            table->failed = !index_symbol(table, elf, i);
    }
    range_map_sort(&table->sized);
    range_map_sort(&table->unsized);
}

static bool find_section(const struct elf_file *file, uint32_t type, struct symbol_section *section)
{
    GElf_Shdr header, names;
    if (!elf_file_section_of_type(file, type, &header) || header.sh_entsize != sizeof *section->symbols ||
        header.sh_offset % _Alignof(ElfW(Sym)) || !gelf_getshdr(elf_getscn(file->elf, header.sh_link), &names))
        return false;
    *section = (struct symbol_section){
        .symbols = (const void *)elf_file_bytes(file, header.sh_offset, header.sh_size),
        .count = header.sh_size / sizeof *section->symbols,
        .strings = (const char *)elf_file_bytes(file, names.sh_offset, names.sh_size),
        .strings_size = names.sh_size,
    };
    return section->symbols && section->strings && names.sh_size && !section->strings[names.sh_size - 1];
}

static bool read_section(struct symbol_table *table, const struct elf_file *file, uint32_t type)
{
    struct symbol_section section;
    if (!find_section(file, type, &section))
        return false;
    table->symbols = section.symbols;
    table->strings = section.strings;
    table->strings_size = section.strings_size;
    table->is_complete = type == SHT_SYMTAB;
    index_symbols(table, file->elf, section.count);
    return true;
}

static bool copy_section(struct symbol_table *table, const struct elf_file *file, uint32_t type)
{
    struct symbol_section section;
    if (!find_section(file, type, &section))
        return false;
    for (size_t i = 0; i < section.count; i++) {
        ElfW(Sym) symbol = section.symbols[i];
        symbol.st_name += symbol.st_name ? (uint32_t)table->copied_strings.size : 0;
        buffer_append(&table->copied_symbols, &symbol, sizeof symbol);
    }
    buffer_append(&table->copied_strings, section.strings, section.strings_size);
    return true;
}

static void index_copies(struct symbol_table *table, Elf *elf)
{
    table->failed |= table->copied_symbols.failed || table->copied_strings.failed;
    table->symbols = (const void *)table->copied_symbols.data;
    table->strings = table->copied_strings.data;
    table->strings_size = table->copied_strings.size;
    index_symbols(table, elf, table->copied_symbols.size / sizeof *table->symbols);
}

/* It holds only what the dynamic symbols lack, so the two tables are joined. */
static bool read_mini_debug_info(struct symbol_table *table, const struct elf_file *file)
{
    struct buffer bytes = {0};
    struct elf_file mini = {0};
    int error = mini_debug_info_open(file, &bytes, &mini);
    table->failed |= error == ENOMEM;
    table->is_complete = !error && copy_section(table, &mini, SHT_SYMTAB);
    if (table->is_complete) {
        copy_section(table, file, SHT_DYNSYM);
        index_copies(table, file->elf);
    }
    elf_file_close(&mini);
    buffer_free(&bytes);
    return table->is_complete;
}

void symbol_table_read(struct symbol_table *table, const struct elf_file *file, const struct elf_file *debug_file)
{
    if (!read_section(table, debug_file, SHT_SYMTAB) && !read_section(table, file, SHT_SYMTAB) &&
        !read_mini_debug_info(table, file))
        read_section(table, file, SHT_DYNSYM);
    table->failed |= !eh_frame_ranges_from_file(&table->eh_frame_ranges, file);
}

void symbol_table_copy(struct symbol_table *table, const struct dl_phdr_info *object)
{
    loaded_dynamic_symbols(object, &table->copied_symbols, &table->copied_strings);
    index_copies(table, NULL);
    table->failed |= !eh_frame_ranges_from_memory(&table->eh_frame_ranges, object);
}

/* Lower is likelier to be the name that callers wrote: malloc before __libc_malloc, strchr before index. */
static uint64_t obscurity(const struct symbol_table *table, uint32_t index)
{
    const char *name = symbol_table_name(table, index);
    uint64_t is_local = binding_of(table, index) == STB_LOCAL, is_weak = binding_of(table, index) == STB_WEAK;
    /* The vDSO's weak "clock_gettime" would pass for libc's, which calls it. */
    if (starts_with(name, "__vdso_"))
        return 0;
    uint64_t underscores = (uint8_t)strspn(name, "_"), length = (uint32_t)strcspn(name, "@");
    return is_local << 48 | underscores << 40 | is_weak << 32 | length;
}

static bool is_better_alias(const struct symbol_table *table, uint32_t index, uint32_t other)
{
    uint64_t own = obscurity(table, index), others = obscurity(table, other);
    return own != others ? own < others : strcmp(symbol_table_name(table, index), symbol_table_name(table, other)) < 0;
}

static const char *source_of(const struct symbol_table *table, uint32_t index)
{
    /* gold lists hidden symbols as local ones, after those of the last source file. */
    if (binding_of(table, index) != STB_LOCAL || ELF64_ST_VISIBILITY(table->symbols[index].st_other) != STV_DEFAULT)
        return "";
    const struct range *source = range_map_floor(&table->sources, index);
    return source ? symbol_table_name(table, source->value) : "";
}

/* Aliases are neighbours in the map, and `last` is the last of them. */
static struct symbol best_alias(const struct symbol_table *table, const struct range_map *map, const struct range *last)
{
    uint32_t best = last->value;
    for (const struct range *alias = last; alias > map->ranges && (--alias)->start == last->start;)
        if (is_better_alias(table, alias->value, best))
            best = alias->value;
    const char *name = symbol_table_name(table, best);
    return (struct symbol){*name ? name : NULL, source_of(table, best), last->start};
}

static bool starts_between(const struct range_map *map, uint64_t after, uint64_t until)
{
    const struct range *range = range_map_floor(map, until);
    return range && range->start > after;
}

struct symbol symbol_table_find(const struct symbol_table *table, uint64_t address)
{
    const struct range *range = range_map_find(&table->sized, address);
    if (range)
        return best_alias(table, &table->sized, range);
    range = range_map_find(&table->unsized, address);
    if (range && !starts_between(&table->sized, range->start - 1, address) &&
        !starts_between(&table->eh_frame_ranges, range->start, address))
        return best_alias(table, &table->unsized, range);
    range = range_map_find(&table->eh_frame_ranges, address);
    return (struct symbol){.file = "", .start = range ? range->start : address};
}

static bool has_name(const struct symbol_table *table, uint32_t index, const char *name, size_t length)
{
    const char *own = symbol_table_name(table, index);
    return strncmp(own, name, length) == 0 && (own[length] == '\0' || own[length] == '@');
}

static uint64_t hash_of_name(const char *name, size_t length)
{
    return hash_bytes(0, name, length) >> 1;
}

static void index_names(struct symbol_table *table)
{
    for (uint32_t i = 0; i < table->sized.count && !table->failed; i++) {
        const char *name = symbol_table_name(table, table->sized.ranges[i].value);
        uint64_t hash = hash_of_name(name, strcspn(name, "@"));
        table->failed = !range_map_add(&table->names, hash, hash + 1, i);
    }
    range_map_sort(&table->names);
}

/* A static function of the part's own source file, or else one that belongs to no file. */
static const struct range *find_origin(struct symbol_table *table, struct symbol part, struct symbol_stem stem)
{
    if (++table->name_searches == SEARCHES_BEFORE_INDEX)
        index_names(table);
    const struct range *names = table->names.ranges, *origin = NULL;
    size_t first = 0, end = table->sized.count;
    if (names) {
        uint64_t hash = hash_of_name(stem.text, stem.length);
        const struct range *last = range_map_floor(&table->names, hash);
        for (first = end = last ? (size_t)(last - names) + 1 : 0; first > 0 && names[first - 1].start == hash;)
            first--;
    }
    for (size_t i = first; i < end; i++) {
        const struct range *range = &table->sized.ranges[names ? names[i].value : i];
        if (!has_name(table, range->value, stem.text, stem.length))
            continue;
        const char *source = source_of(table, range->value);
        if (source == part.file)
            return range;
        if (!*source)
            origin = range;
    }
    return origin;
}

struct symbol symbol_table_find_whole(struct symbol_table *table, uint64_t address)
{
    struct symbol symbol = symbol_table_find(table, address);
    struct symbol_stem stem = symbol_stem(symbol.name ? symbol.name : "");
    if (stem.text[stem.length] != '.')
        return symbol;
    const struct range *origin = find_origin(table, symbol, stem);
    return origin ? symbol_table_find(table, origin->start) : symbol;
}

void symbol_table_index_variables(struct symbol_table *table)
{
    if (table->variables.count)
        return;
    for (uint32_t i = 1; i < table->count && !table->failed; i++) {
        const ElfW(Sym) *symbol = &table->symbols[i];
        if (ELF64_ST_TYPE(symbol->st_info) == STT_OBJECT && symbol->st_shndx != SHN_UNDEF)
            table->failed = !range_map_add(&table->variables, symbol->st_value, symbol->st_value + symbol->st_size, i);
    }
    range_map_sort(&table->variables);
}

struct symbol symbol_table_find_variable(const struct symbol_table *table, uint64_t address, bool *has_namesake)
{
    const struct range_map *map = &table->variables;
    const struct range *range = range_map_find(map, address);
    struct symbol variable = range ? best_alias(table, map, range) : (struct symbol){0};
    *has_namesake = false;
    if (!variable.name)
        return (struct symbol){0};
    size_t length = variable_stem_length(variable.name);
    for (size_t i = 0; *variable.file && i < map->count; i++) {
        const char *name = symbol_table_name(table, map->ranges[i].value);
        *has_namesake |= map->ranges[i].start != variable.start && strncmp(name, variable.name, length) == 0 &&
                         variable_stem_length(name) == length;
    }
    return variable;
}

uint64_t symbol_table_exported(const struct symbol_table *table, const char *name)
{
    size_t length = strlen(name);
    for (size_t i = 0; i < table->sized.count; i++) {
        const struct range *range = &table->sized.ranges[i];
        if (binding_of(table, range->value) != STB_LOCAL && has_name(table, range->value, name, length))
            return range->start;
    }
    return 0;
}

void symbol_table_free(struct symbol_table *table)
{
    range_map_free(&table->sized);
    range_map_free(&table->unsized);
    range_map_free(&table->sources);
    range_map_free(&table->names);
    range_map_free(&table->variables);
    range_map_free(&table->eh_frame_ranges);
    buffer_free(&table->copied_symbols);
    buffer_free(&table->copied_strings);
}
