#include "symbols/debug_info.h"

#include <dwarf.h>
#include <elfutils/libdwelf.h>
#include <setjmp.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/text.h"
#include "symbols/file_search.h"
#include "symbols/location_cache.h"
#include "symbols/outlined.h"
#include "symbols/qualified_name.h"
#include "symbols/source_function.h"

/* A unit's entries, its index and its line table together take about this many times the size of its entries. */
#define MEMORY_PER_BYTE_READ 4

#define PREFETCH_MEMORY_MAX ((size_t)8 << 20)
#define ANSWERS_SIZE_MAX ((size_t)8 << 20)

struct debug_info {
    struct dwarf_files files;
    struct elf_file shared_file;
    struct debug_store *store;
    enum dwarf_fault fault;
    bool describes_code;
    struct source_functions functions;
    struct location_cache answers;

    /* These last until a release. */
    bool is_read;
    Dwarf_Die *units;
    size_t unit_count, unit_capacity;
    struct range_map unit_code; /* to indexes of units */
    struct unit_indexes indexes;
};

/* A line in a pooled file. */
struct file_line {
    const char *file;
    uint32_t line;
};

/* When memory runs out, libdw calls a handler that must not return. Its own ends the process. */
static jmp_buf out_of_memory;

__attribute__((noreturn)) static void leave_libdw(void)
{
    longjmp(out_of_memory, 1);
}

uint64_t debug_info_size(const struct elf_file *file)
{
    GElf_Shdr header;
    bool found =
        elf_file_section_named(file, ".debug_info", &header) || elf_file_section_named(file, ".zdebug_info", &header);
    return found ? header.sh_size : 0;
}

static uint64_t lowest_code_address(Elf *elf)
{
    uint64_t lowest = UINT64_MAX;
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
        if (gelf_getshdr(section, &header) && header.sh_flags & SHF_EXECINSTR && header.sh_addr < lowest)
            lowest = header.sh_addr;
    return lowest;
}

/* Left to itself, libdw would take this file without checking its build id, and keep its descriptor. */
static int attach_shared_file(struct debug_info *info)
{
    const char *link;
    const void *build_id;
    ssize_t size = dwelf_dwarf_gnu_debugaltlink(info->files.own.dwarf, &link, &build_id);
    if (size <= 0)
        return 0;
    struct elf_file *shared = &info->shared_file;
    int error = shared->elf ? 0 : search_shared_debug_file(info->files.own.file, link, build_id, (size_t)size, shared);
    if (error && !(info->store && info->store->find(info->store, build_id, (size_t)size, shared))) {
        info->fault = DWARF_SHARED_FILE_MISSING;
        return error;
    }
    error = dwarf_file_begin(&info->files.shared, leave_libdw);
    if (!error)
        dwarf_setalt(info->files.own.dwarf, info->files.shared.dwarf);
    return error;
}

/* .debug_aranges would be quicker, but clang leaves it out, and a program may mix compilers. */
static int list_units(struct debug_info *info)
{
    Dwarf_Die root;
    uint8_t type;
    errno = 0;
    for (Dwarf_CU *unit = NULL; dwarf_get_units(info->files.own.dwarf, unit, &unit, NULL, &type, &root, NULL) == 0;) {
        if (errno == ENOMEM || !libdw_has_room()) /* libdw gives a unit that it had no memory for, too */
            return ENOMEM;
        if (type != DW_UT_compile && type != DW_UT_skeleton)
            continue;
        if (!ARRAY_RESERVE(info->units, info->unit_capacity, info->unit_count + 1))
            return ENOMEM;
        unit_add_ranges(&info->indexes, &root, &info->unit_code, (uint32_t)info->unit_count);
        info->units[info->unit_count++] = root;
    }
    range_map_sort(&info->unit_code);
    return info->indexes.failed ? ENOMEM : 0;
}

static int read_units(struct debug_info *info)
{
    if (setjmp(out_of_memory))
        return ENOMEM;
    int error = dwarf_file_begin(&info->files.own, leave_libdw);
    if (!error)
        error = attach_shared_file(info);
    if (!error)
        error = list_units(info);
    return errno == ENOMEM ? ENOMEM : error;
}

/* Returns only an error that may pass. A lasting one leaves no units, and a fault. */
static int read_if_released(struct debug_info *info)
{
    if (info->is_read)
        return 0;
    info->is_read = true;
    errno = 0;
    int error = read_units(info);
    if (error_is_passing(error))
        return error;
    info->describes_code = info->unit_code.count > 0;
    if (!info->describes_code && (has_zstd_sections(info->files.own.file) || has_zstd_sections(&info->shared_file)))
        info->fault = DWARF_ZSTD_UNSUPPORTED;
    else if (error && !info->fault)
        info->fault = DWARF_DAMAGED;
    return 0;
}

static void free_units(struct debug_info *info)
{
    source_functions_forget_entries(&info->functions);
    unit_indexes_clear(&info->indexes);
    range_map_free(&info->unit_code);
    free(info->units);
    info->units = NULL;
    info->unit_count = info->unit_capacity = info->indexes.bytes_read = 0;
}

/* libdw frees a unit's line table only with all the rest. */
static void release_units(struct debug_info *info)
{
    info->is_read = false;
    free_units(info);
    dwarf_file_end(&info->files.own);
    dwarf_file_end(&info->files.shared);
}

int debug_info_open(const struct elf_file *file, const struct symbol_table *symbols, struct name_pool *pool,
                    struct debug_store *store, struct debug_info **result)
{
    struct debug_info *info = calloc(1, sizeof *info);
    if (!info)
        return ENOMEM;
    info->files = (struct dwarf_files){.own.file = file, .shared.file = &info->shared_file};
    info->store = store;
    info->indexes = (struct unit_indexes){.files = &info->files, .code_start = lowest_code_address(file->elf)};
    info->functions = (struct source_functions){.pool = pool, .symbols = symbols, .indexes = &info->indexes};
    int error = read_if_released(info);
    if (error)
        debug_info_close(info);
    else
        *result = info;
    return error;
}

/* With -gsplit-dwarf the unit is a skeleton that holds only lines, and its entries are in a .dwo or .dwp file. */
static struct unit_index *index_of_unit(struct debug_info *info, Dwarf_Die *root)
{
    Dwarf_Die split;
    uint8_t type;
    die_load_lines(&info->files, root);
    if (dwarf_cu_info(root->cu, NULL, &type, NULL, &split, NULL, NULL, NULL) != 0 || type != DW_UT_skeleton)
        return unit_index_of(&info->indexes, root->cu);
    if (!split.cu) {
        info->fault = info->files.own.has_package ? DWARF_PACKAGE_UNREAD : DWARF_DWO_MISSING;
        return unit_index_of(&info->indexes, root->cu);
    }
    dwarf_new_oom_handler(dwarf_cu_getdwarf(split.cu), leave_libdw);
    return unit_index_of(&info->indexes, split.cu);
}

static struct file_line position_at(struct debug_info *info, Dwarf_Die *root, uint64_t address)
{
    Dwarf_Line *row = dwarf_getsrc_die(root, address);
    int line;
    if (!row || dwarf_lineno(row, &line) != 0)
        return (struct file_line){.file = ""};
    return (struct file_line){source_path(&info->functions, root->cu, dwarf_linesrc(row, NULL, NULL)), (uint32_t)line};
}

static void add_frame(struct source_location *location, struct source_function function, struct file_line position)
{
    if (!*function.file)
        function.file = position.file;
    if (location->count) {
        /* gcc splits a function and may inline the part back, as a call from the function's first line. */
        const struct source_function *callee = &location->frames[location->count - 1].function;
        if (callee->name == function.name && callee->file == function.file && callee->line == function.line &&
            (position.line == function.line || callee->is_outlined))
            return;
    }
    if (location->count == INLINE_DEPTH_MAX)
        location->count--;
    /* A frame's line is read as one of its function's file, so a line of an included file would mislead. */
    uint32_t line = position.file == function.file ? position.line : 0;
    location->frames[location->count++] = (struct source_frame){function, line};
}

static void locate(struct debug_info *info, uint64_t address, struct source_location *location)
{
    const struct range *range = range_map_find(&info->unit_code, address);
    if (!range)
        return;
    Dwarf_Die *root = &info->units[range->value];
    struct unit_index *unit = index_of_unit(info, root);
    struct file_line position = position_at(info, root, address);
    range = unit ? range_map_find(&unit->code, address) : NULL;
    for (uint32_t scope = range ? range->value : 0; scope; scope = unit->scopes[scope].parent) {
        Dwarf_Die *die = &unit->scopes[scope].die;
        add_frame(location, source_function_of(&info->functions, die), position);
        if (dwarf_tag(die) != DW_TAG_inlined_subroutine)
            return;
        position.file = source_path_attribute(&info->functions, die, DW_AT_call_file);
        position.line = die_number(&info->files, die, DW_AT_call_line);
    }
    if (*position.file || location->count)
        add_frame(location, (struct source_function){.file = ""}, position);
}

static bool ask_libdw(struct debug_info *info, uint64_t address, struct source_location *location)
{
    if (setjmp(out_of_memory))
        return false;
    errno = 0;
    locate(info, address, location);
    return errno != ENOMEM && !info->indexes.failed;
}

/*
 * errno is all that tells of some of libdw's failures, but a malloc that succeeds may set it too, as glibc's does when
 * a thread's arena is full. So a failure gets a second try, from the start and with all memory given back.
 */
bool debug_info_locate(struct debug_info *info, uint64_t address, struct source_location *location)
{
    if (location_cache_find(&info->answers, address, location))
        return true;
    for (int attempt = 0; attempt < 2; attempt++) {
        location->count = 0;
        if (read_if_released(info) == 0 && ask_libdw(info, address, location))
            return location_cache_add(&info->answers, address, location);
        debug_info_release(info);
        source_functions_free(&info->functions);
        info->indexes.failed = false;
    }
    return false;
}

/* The addresses without an answer, as ranges that start at the number of their unit. */
static bool sort_by_unit(struct debug_info *info, const uint64_t *addresses, size_t count, struct range_map *order)
{
    struct source_location location;
    for (size_t i = 0; i < count; i++) {
        if (location_cache_find(&info->answers, addresses[i], &location))
            continue;
        if (read_if_released(info) != 0)
            return false;
        const struct range *unit = range_map_find(&info->unit_code, addresses[i]);
        uint64_t key = unit ? unit->value : 0;
        if (!range_map_add(order, key, key + 1, (uint32_t)i))
            return false;
    }
    range_map_sort(order);
    return true;
}

bool debug_info_prefetch(struct debug_info *info, const uint64_t *addresses, size_t count)
{
    struct range_map order = {0};
    bool complete = sort_by_unit(info, addresses, count, &order);
    bool is_costly_to_reopen = has_zstd_sections(info->files.own.file); /* libdw would unpack all of it again */
    for (size_t i = 0; complete && i < order.count; i++) {
        if (i > 0 && order.ranges[i].start != order.ranges[i - 1].start && !is_costly_to_reopen &&
            MEMORY_PER_BYTE_READ * info->indexes.bytes_read > PREFETCH_MEMORY_MAX)
            release_units(info);
        struct source_location location;
        complete = debug_info_locate(info, addresses[order.ranges[i].value], &location);
    }
    range_map_free(&order);
    return complete;
}

static bool is_wanted_call(struct debug_info *info, Dwarf_Die *die, const struct function_filter *filter)
{
    const char *own_name = dwarf_tag(die) == DW_TAG_inlined_subroutine ? die_text(&info->files, die, DW_AT_name) : NULL;
    if (!(own_name && starts_with(own_name, filter->own_name)) &&
        !(dwarf_tag(die) == DW_TAG_subprogram && dwarf_hasattr(die, DW_AT_low_pc) &&
          is_clang_region(&info->files, die)))
        return false;
    struct source_function function = source_function_of(&info->functions, die);
    struct buffer *short_name = &info->functions.draft;
    buffer_truncate(short_name, 0);
    append_qualified_name(&info->indexes, die, short_name);
    info->functions.pool->failed |= short_name->failed;
    return function.name && filter->accepts(filter, &function, buffer_text(short_name));
}

static void find_inlined(struct debug_info *info, const struct function_filter *filter, struct range_map *code)
{
    for (size_t i = 0; i < info->unit_count && !info->indexes.failed; i++) {
        struct unit_index *unit = index_of_unit(info, &info->units[i]);
        for (size_t scope = 1; unit && scope < unit->scope_count; scope++)
            if (is_wanted_call(info, &unit->scopes[scope].die, filter))
                unit_add_ranges(&info->indexes, &unit->scopes[scope].die, code, 0);
        unit_indexes_clear(&info->indexes); /* or the indexes of the whole program would stay in memory */
    }
}

bool debug_info_find_inlined(struct debug_info *info, const struct function_filter *filter, struct range_map *code)
{
    if (read_if_released(info) != 0)
        return false;
    if (setjmp(out_of_memory))
        return false;
    errno = 0;
    find_inlined(info, filter, code);
    return errno != ENOMEM && !info->indexes.failed;
}

bool debug_info_is_intact(const struct debug_info *info)
{
    return elf_file_is_intact(&info->shared_file);
}

enum dwarf_fault debug_info_fault(const struct debug_info *info)
{
    bool is_damaged = compressed_dwarf_is_damaged(info->files.own.compressed) ||
                      compressed_dwarf_is_damaged(info->files.shared.compressed);
    return is_damaged ? DWARF_DAMAGED : info->fault;
}

bool debug_info_describes_code(const struct debug_info *info)
{
    return info->describes_code;
}

size_t debug_info_held_size(const struct debug_info *info)
{
    if (!info->is_read)
        return 0;
    return MEMORY_PER_BYTE_READ * info->indexes.bytes_read + compressed_dwarf_base_size(info->files.own.compressed) +
           compressed_dwarf_base_size(info->files.shared.compressed);
}

void debug_info_release(struct debug_info *info)
{
    if (!info->is_read)
        return;
    release_units(info);
    compressed_dwarf_release(info->files.own.compressed);
    compressed_dwarf_release(info->files.shared.compressed);
}

void debug_info_rest(struct debug_info *info)
{
    if (info->files.own.has_package)
        debug_info_release(info);
    if (info->answers.size > ANSWERS_SIZE_MAX)
        location_cache_free(&info->answers);
}

void debug_info_close(struct debug_info *info)
{
    if (!info)
        return;
    free_units(info);
    source_functions_free(&info->functions);
    location_cache_free(&info->answers);
    dwarf_file_close(&info->files.own);
    dwarf_file_close(&info->files.shared);
    elf_file_close(&info->shared_file);
    free(info);
}
