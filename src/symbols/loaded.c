#include "symbols/loaded.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/dynamic_tables.h"
#include "base/io.h"
#include "base/loader.h"
#include "unwind/modules.h"

#define MAPS_SIZE_MAX (64 * 1024 * 1024)

struct visit {
    uint32_t module;
    void (*function)(const struct dl_phdr_info *info, void *argument);
    void *argument;
};

static uintptr_t code_start(const struct dl_phdr_info *info)
{
    for (const ElfW(Phdr) *segment = info->dlpi_phdr; segment < info->dlpi_phdr + info->dlpi_phnum; segment++)
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_X)
            return info->dlpi_addr + segment->p_vaddr;
    return 0;
}

static uint32_t number_of(const struct dl_phdr_info *info)
{
    return code_module(code_at(code_start(info)));
}

static int append_number(struct dl_phdr_info *info, __attribute__((unused)) size_t size, void *numbers)
{
    uint32_t number = number_of(info);
    if (module_by_number(number))
        buffer_append(numbers, &number, sizeof number);
    return 0;
}

void loaded_list(struct buffer *numbers)
{
    loader_for_each(append_number, numbers);
}

static int visit_if_wanted(struct dl_phdr_info *info, __attribute__((unused)) size_t size, void *argument)
{
    const struct visit *visit = argument;
    if (number_of(info) != visit->module)
        return 0;
    if (visit->function)
        visit->function(info, visit->argument);
    return 1;
}

bool loaded_visit(uint32_t module, void (*visit)(const struct dl_phdr_info *info, void *argument), void *argument)
{
    return loader_for_each(visit_if_wanted, &(struct visit){module, visit, argument}) != 0;
}

static void take_code_start(const struct dl_phdr_info *info, void *address)
{
    *(uintptr_t *)address = code_start(info);
}

/* A line is "start-end permissions offset device inode path". */
static int append_mapped_path(char *maps, uintptr_t address, struct buffer *path)
{
    for (char *line; (line = strsep(&maps, "\n")) && *line;) {
        char *rest;
        if (address < strtoull(line, &rest, 16) || *rest != '-' || address >= strtoull(rest + 1, &rest, 16))
            continue;
        const char *file = strchr(rest, '/');
        if (!file)
            break;
        buffer_append_text(path, file);
        return path->failed ? ENOMEM : 0;
    }
    return ENOENT;
}

int loaded_path(uint32_t module, struct buffer *path)
{
    uintptr_t address = 0;
    if (!loaded_visit(module, take_code_start, &address))
        return ENOENT;
    /* Not /proc/self, which is empty once the main thread has ended. */
    struct buffer maps = {0};
    int error = read_path("/proc/thread-self/maps", MAPS_SIZE_MAX, &maps);
    if (!error)
        error = append_mapped_path(maps.data, address, path);
    buffer_free(&maps);
    return error;
}

void loaded_dynamic_symbols(const struct dl_phdr_info *info, struct buffer *symbols, struct buffer *strings)
{
    struct dynamic_tables tables;
    if (!dynamic_read(&tables, info))
        return;
    buffer_append(symbols, tables.symbols, dynamic_symbol_count(&tables) * sizeof *tables.symbols);
    buffer_append(strings, tables.strings, dynamic_value(&tables, DT_STRSZ));
}
