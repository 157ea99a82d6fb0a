#include "base/dynamic_tables.h"

#include <dlfcn.h>
#include <string.h>
#include <sys/auxv.h>

const Elf64_Phdr *find_segment(const struct dl_phdr_info *info, Elf64_Word type, const void *holding)
{
    for (const Elf64_Phdr *segment = info->dlpi_phdr; segment < info->dlpi_phdr + info->dlpi_phnum; segment++)
        if (segment->p_type == type &&
            (!holding || (uintptr_t)holding - info->dlpi_addr - segment->p_vaddr < segment->p_memsz))
            return segment;
    return NULL;
}

uintptr_t dynamic_value(const struct dynamic_tables *tables, Elf64_Sxword tag)
{
    for (const Elf64_Dyn *entry = tables->dynamic; entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag)
            return entry->d_un.d_val;
    return 0;
}

/* The loader adds the load bias to these entries, unless the dynamic section is read-only, as the vDSO's is. */
static void *table_at(const struct dynamic_tables *tables, Elf64_Sxword tag)
{
    uintptr_t address = dynamic_value(tables, tag);
    if (address && !find_segment(tables->info, PT_LOAD, (void *)address))
        address += tables->info->dlpi_addr;
    return (void *)address;
}

static struct relocations relocations_at(const struct dynamic_tables *tables, Elf64_Sxword tag, Elf64_Sxword size_tag,
                                         size_t skipped)
{
    const Elf64_Rela *first = table_at(tables, tag);
    size_t count = dynamic_value(tables, size_tag) / sizeof *first;
    return first && skipped < count ? (struct relocations){first + skipped, count - skipped} : (struct relocations){0};
}

bool dynamic_read(struct dynamic_tables *tables, const struct dl_phdr_info *info)
{
    const Elf64_Phdr *dynamic = find_segment(info, PT_DYNAMIC, NULL);
    if (!dynamic)
        return false;
    *tables = (struct dynamic_tables){.info = info, .dynamic = (void *)(info->dlpi_addr + dynamic->p_vaddr)};
    tables->symbols = table_at(tables, DT_SYMTAB);
    tables->strings = table_at(tables, DT_STRTAB);
    tables->versions = table_at(tables, DT_VERSYM);
    tables->gnu_hash = table_at(tables, DT_GNU_HASH);
    tables->sysv_hash = table_at(tables, DT_HASH);
    tables->calls = relocations_at(tables, DT_JMPREL, DT_PLTRELSZ, 0);
    tables->data = relocations_at(tables, DT_RELA, DT_RELASZ, dynamic_value(tables, DT_RELACOUNT));
    tables->is_permanent = info->dlpi_name[0] == '\0' || dynamic_value(tables, DT_FLAGS_1) & DF_1_NODELETE;
    return tables->symbols && tables->strings;
}

/* dlopen lists a module as soon as it is mapped, but tells _dl_find_object only after relocating and sealing it. */
bool dynamic_is_relocated(const struct dynamic_tables *tables)
{
    struct dl_find_object found;
    return _dl_find_object(tables->dynamic, &found) == 0;
}

static const uint32_t *gnu_buckets(const uint32_t *table)
{
    uint32_t filter_words = table[2];
    return table + 4 + 2 * (size_t)filter_words;
}

/* The index that follows `previous` on the name's hash chain, which 0 both starts and ends. */
static uint32_t next_in_gnu_chain(const uint32_t *table, const char *name, uint32_t previous)
{
    uint32_t bucket_count = table[0], first_symbol = table[1];
    const uint32_t *buckets = gnu_buckets(table);
    if (previous)
        return buckets[bucket_count + previous - first_symbol] & 1 ? 0 : previous + 1;
    uint32_t hash = 5381;
    for (; *name; name++)
        hash = hash * 33 + (unsigned char)*name;
    return bucket_count ? buckets[hash % bucket_count] : 0;
}

static uint32_t next_in_sysv_chain(const uint32_t *table, const char *name, uint32_t previous)
{
    uint32_t bucket_count = table[0];
    const uint32_t *buckets = table + 2;
    if (previous)
        return buckets[bucket_count + previous];
    uint32_t hash = 0;
    for (; *name; name++) {
        hash = (hash << 4) + (unsigned char)*name;
        hash = (hash ^ (hash >> 24 & 0xf0)) & 0x0fffffff;
    }
    return bucket_count ? buckets[hash % bucket_count] : 0;
}

static uint32_t next_in_chain(const struct dynamic_tables *tables, const char *name, uint32_t previous)
{
    if (tables->gnu_hash)
        return next_in_gnu_chain(tables->gnu_hash, name, previous);
    return tables->sysv_hash ? next_in_sysv_chain(tables->sysv_hash, name, previous) : 0;
}

Elf64_Sym *dynamic_next_definition(const struct dynamic_tables *tables, const char *name, const Elf64_Sym *previous)
{
    uint32_t index = previous ? (uint32_t)(previous - tables->symbols) : 0;
    while ((index = next_in_chain(tables, name, index)) != 0) {
        Elf64_Sym *symbol = &tables->symbols[index];
        if (symbol->st_shndx != SHN_UNDEF && ELF64_ST_BIND(symbol->st_info) != STB_LOCAL &&
            strcmp(tables->strings + symbol->st_name, name) == 0)
            return symbol;
    }
    return NULL;
}

Elf64_Sym *dynamic_default_definition(const struct dynamic_tables *tables, const char *name)
{
    Elf64_Sym *symbol = dynamic_next_definition(tables, name, NULL);
    while (symbol && tables->versions && tables->versions[symbol - tables->symbols] & VERSION_HIDDEN)
        symbol = dynamic_next_definition(tables, name, symbol);
    return symbol;
}

void *dynamic_address(const struct dynamic_tables *tables, const Elf64_Sym *symbol)
{
    void *address = (void *)(tables->info->dlpi_addr + symbol->st_value);
    if (ELF64_ST_TYPE(symbol->st_info) != STT_GNU_IFUNC)
        return address;
    return ((void *(*)(unsigned long, void *))address)(getauxval(AT_HWCAP), NULL);
}

/* The GNU table holds no count. The last symbol ends the chain of the highest bucket. */
size_t dynamic_symbol_count(const struct dynamic_tables *tables)
{
    if (!tables->gnu_hash)
        return tables->sysv_hash ? tables->sysv_hash[1] : 0;
    const uint32_t *table = tables->gnu_hash, *buckets = gnu_buckets(table);
    uint32_t last = 0;
    for (uint32_t index = 0; index < table[0]; index++)
        last = buckets[index] > last ? buckets[index] : last;
    while (last && next_in_gnu_chain(table, NULL, last))
        last++;
    return last ? (size_t)last + 1 : 0;
}
