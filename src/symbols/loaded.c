#include "symbols/loaded.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/io.h"
#include "base/loader.h"
#include "unwind/modules.h"

#define MAPS_SIZE_MAX (64 * 1024 * 1024)

struct visit {
    uint32_t module;
    void (*function)(const struct dl_phdr_info *image, void *argument);
    void *argument;
};

static uintptr_t code_start(const struct dl_phdr_info *image)
{
    for (const ElfW(Phdr) *segment = image->dlpi_phdr; segment < image->dlpi_phdr + image->dlpi_phnum; segment++)
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_X)
            return image->dlpi_addr + segment->p_vaddr;
    return 0;
}

static uint32_t number_of(const struct dl_phdr_info *image)
{
    return code_module(code_at(code_start(image)));
}

static int append_number(struct dl_phdr_info *image, __attribute__((unused)) size_t size, void *numbers)
{
    uint32_t number = number_of(image);
    if (module_by_number(number))
        buffer_append(numbers, &number, sizeof number);
    return 0;
}

void loaded_list(struct buffer *numbers)
{
    loader_for_each(append_number, numbers);
}

static int visit_if_wanted(struct dl_phdr_info *image, __attribute__((unused)) size_t size, void *argument)
{
    const struct visit *visit = argument;
    if (number_of(image) != visit->module)
        return 0;
    if (visit->function)
        visit->function(image, visit->argument);
    return 1;
}

bool loaded_visit(uint32_t module, void (*visit)(const struct dl_phdr_info *image, void *argument), void *argument)
{
    return loader_for_each(visit_if_wanted, &(struct visit){module, visit, argument}) != 0;
}

static void take_code_start(const struct dl_phdr_info *image, void *address)
{
    *(uintptr_t *)address = code_start(image);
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

static uintptr_t dynamic_value(const struct dl_phdr_info *image, ElfW(Sxword) tag)
{
    for (const ElfW(Phdr) *segment = image->dlpi_phdr; segment < image->dlpi_phdr + image->dlpi_phnum; segment++) {
        if (segment->p_type != PT_DYNAMIC)
            continue;
        for (const ElfW(Dyn) *entry = (const void *)(image->dlpi_addr + segment->p_vaddr); entry->d_tag; entry++)
            if (entry->d_tag == tag)
                return entry->d_un.d_val;
    }
    return 0;
}

/* The loader relocates these entries only where the dynamic section is writable. */
static const void *dynamic_table(const struct dl_phdr_info *image, ElfW(Sxword) tag)
{
    uintptr_t value = dynamic_value(image, tag);
    return (const void *)(value && value < image->dlpi_addr ? image->dlpi_addr + value : value);
}

/* The table holds no count. The last symbol ends the chain of the highest bucket, and is marked by its lowest bit. */
static size_t count_by_gnu_hash(const uint32_t *table)
{
    uint32_t bucket_count = table[0], first_hashed = table[1], bloom_words = table[2], last = 0;
    const uint32_t *buckets = table + 4 + bloom_words * (sizeof(ElfW(Addr)) / sizeof *table);
    const uint32_t *chains = buckets + bucket_count;
    for (uint32_t i = 0; i < bucket_count; i++)
        if (buckets[i] > last)
            last = buckets[i];
    if (!last || last < first_hashed)
        return 0;
    while (!(chains[last - first_hashed] & 1))
        last++;
    return (size_t)last + 1;
}

void loaded_dynamic_symbols(const struct dl_phdr_info *image, struct buffer *symbols, struct buffer *strings)
{
    const uint32_t *hash = dynamic_table(image, DT_HASH), *gnu_hash = dynamic_table(image, DT_GNU_HASH);
    const void *table = dynamic_table(image, DT_SYMTAB), *names = dynamic_table(image, DT_STRTAB);
    if (!table || !names || (!hash && !gnu_hash))
        return;
    buffer_append(symbols, table, (hash ? hash[1] : count_by_gnu_hash(gnu_hash)) * sizeof(ElfW(Sym)));
    buffer_append(strings, names, dynamic_value(image, DT_STRSZ));
}
