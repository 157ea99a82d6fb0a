#include "interpose/dynamic_tables.h"

#include <dlfcn.h>
#include <errno.h>
#include <linux/futex.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define VERSION_HIDDEN 0x8000

static const Elf64_Phdr *find_segment(const struct dl_phdr_info *info, Elf64_Word type, const void *holding)
{
    for (const Elf64_Phdr *segment = info->dlpi_phdr; segment < info->dlpi_phdr + info->dlpi_phnum; segment++)
        if (segment->p_type == type &&
            (!holding || (uintptr_t)holding - info->dlpi_addr - segment->p_vaddr < segment->p_memsz))
            return segment;
    return NULL;
}

static uintptr_t number_at(const struct dynamic_tables *tables, Elf64_Sxword tag)
{
    for (const Elf64_Dyn *entry = tables->dynamic; entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag)
            return entry->d_un.d_val;
    return 0;
}

/* The loader adds the load bias to these entries, unless the dynamic section is read-only, as the vDSO's is. */
static void *table_at(const struct dynamic_tables *tables, Elf64_Sxword tag)
{
    uintptr_t address = number_at(tables, tag);
    if (address && !find_segment(tables->info, PT_LOAD, (void *)address))
        address += tables->info->dlpi_addr;
    return (void *)address;
}

static struct relocations relocations_at(const struct dynamic_tables *tables, Elf64_Sxword tag, Elf64_Sxword size_tag,
                                         size_t skipped)
{
    const Elf64_Rela *first = table_at(tables, tag);
    size_t count = number_at(tables, size_tag) / sizeof *first;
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
    tables->data = relocations_at(tables, DT_RELA, DT_RELASZ, number_at(tables, DT_RELACOUNT));
    tables->is_permanent = info->dlpi_name[0] == '\0' || number_at(tables, DT_FLAGS_1) & DF_1_NODELETE;
    return tables->symbols && tables->strings;
}

/* dlopen lists a module as soon as it is mapped, but tells _dl_find_object only after relocating and sealing it. */
bool dynamic_is_relocated(const struct dynamic_tables *tables)
{
    struct dl_find_object found;
    return _dl_find_object(tables->dynamic, &found) == 0;
}

/* The index that follows `previous` on the name's hash chain, which 0 both starts and ends. */
static uint32_t next_in_gnu_chain(const uint32_t *table, const char *name, uint32_t previous)
{
    uint32_t bucket_count = table[0], first_symbol = table[1], filter_words = table[2];
    const uint32_t *buckets = table + 4 + 2 * (size_t)filter_words;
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

/* The program may have changed what the loader set, so ask the kernel: it adds zero to the word, atomically. */
static bool is_writable(uintptr_t *word)
{
    uint32_t nobody = 0;
    return syscall(SYS_futex, &nobody, FUTEX_WAKE_OP_PRIVATE, 0, 0L, word,
                   FUTEX_OP(FUTEX_OP_ADD, 0, FUTEX_OP_CMP_EQ, 0)) >= 0;
}

static bool is_opened(const struct dynamic_tables *tables, const uintptr_t *word)
{
    return (uintptr_t)word >= tables->opened.start && (uintptr_t)word < tables->opened.end;
}

/* On aarch64 the symbol table shares a segment with the code, whose branch targets the loader may have guarded. */
static int protection_of_code(const struct dl_phdr_info *info)
{
#ifdef PROT_BTI
    const Elf64_Phdr *note = find_segment(info, PT_GNU_PROPERTY, NULL);
    const uint32_t *words = note ? (const uint32_t *)(info->dlpi_addr + note->p_vaddr) : NULL;
    /* After the note's heading, each property is a type, a size, and data padded to eight bytes. */
    for (size_t at = 4; words && (at + 3) * sizeof *words <= note->p_memsz; at += 2 + (words[at + 1] + 7UL) / 8 * 2)
        if (words[at] == GNU_PROPERTY_AARCH64_FEATURE_1_AND && (words[at + 2] & GNU_PROPERTY_AARCH64_FEATURE_1_BTI))
            return getauxval(AT_HWCAP2) & HWCAP2_BTI ? PROT_EXEC | PROT_BTI : PROT_EXEC;
#endif
    (void)info;
    return PROT_EXEC;
}

/* Opens the whole segment, since its other words are likely to follow. Data that the program has locked stays so. */
static int open_segment(struct dynamic_tables *tables, const uintptr_t *word)
{
    dynamic_seal(tables);
    const Elf64_Phdr *relro = find_segment(tables->info, PT_GNU_RELRO, word);
    const Elf64_Phdr *segment = relro ? relro : find_segment(tables->info, PT_LOAD, word);
    if (!segment || (!relro && segment->p_flags & PF_W))
        return 0;
    uintptr_t page_mask = (uintptr_t)getpagesize() - 1;
    uintptr_t address = tables->info->dlpi_addr + segment->p_vaddr;
    uintptr_t start = address & ~page_mask;
    uintptr_t end = (address + segment->p_memsz + (relro ? 0 : page_mask)) & ~page_mask;
    int protection = PROT_READ | (segment->p_flags & PF_X ? protection_of_code(tables->info) : 0);
    if (mprotect((void *)start, end - start, protection | PROT_WRITE) != 0)
        return errno;
    tables->opened.start = start;
    tables->opened.end = end;
    tables->opened.protection = protection;
    return 0;
}

int dynamic_swap(struct dynamic_tables *tables, uintptr_t *word, uintptr_t expected, uintptr_t desired)
{
    if (!is_opened(tables, word) && !is_writable(word)) {
        int error = open_segment(tables, word);
        if (!is_opened(tables, word))
            return error;
    }
    __atomic_compare_exchange_n(word, &expected, desired, false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
    return 0;
}

void dynamic_seal(struct dynamic_tables *tables)
{
    if (tables->opened.end > tables->opened.start)
        mprotect((void *)tables->opened.start, tables->opened.end - tables->opened.start, tables->opened.protection);
    tables->opened.start = tables->opened.end = 0;
}
