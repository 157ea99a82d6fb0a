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

static uintptr_t number_at(const struct image *image, Elf64_Sxword tag)
{
    for (const Elf64_Dyn *entry = image->dynamic; entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag)
            return entry->d_un.d_val;
    return 0;
}

/* The loader adds the load bias to these entries, unless the dynamic section is read-only, as the vDSO's is. */
static void *table_at(const struct image *image, Elf64_Sxword tag)
{
    uintptr_t address = number_at(image, tag);
    if (address && !find_segment(image->info, PT_LOAD, (void *)address))
        address += image->info->dlpi_addr;
    return (void *)address;
}

static struct relocations relocations_at(const struct image *image, Elf64_Sxword tag, Elf64_Sxword size_tag,
                                         size_t skipped)
{
    const Elf64_Rela *first = table_at(image, tag);
    size_t count = number_at(image, size_tag) / sizeof *first;
    return first && skipped < count ? (struct relocations){first + skipped, count - skipped} : (struct relocations){0};
}

bool image_read(struct image *image, const struct dl_phdr_info *info)
{
    const Elf64_Phdr *dynamic = find_segment(info, PT_DYNAMIC, NULL);
    if (!dynamic)
        return false;
    *image = (struct image){.info = info, .dynamic = (void *)(info->dlpi_addr + dynamic->p_vaddr)};
    image->symbols = table_at(image, DT_SYMTAB);
    image->strings = table_at(image, DT_STRTAB);
    image->versions = table_at(image, DT_VERSYM);
    image->gnu_hash = table_at(image, DT_GNU_HASH);
    image->sysv_hash = table_at(image, DT_HASH);
    image->calls = relocations_at(image, DT_JMPREL, DT_PLTRELSZ, 0);
    image->data = relocations_at(image, DT_RELA, DT_RELASZ, number_at(image, DT_RELACOUNT));
    image->is_permanent = info->dlpi_name[0] == '\0' || number_at(image, DT_FLAGS_1) & DF_1_NODELETE;
    return image->symbols && image->strings;
}

/* dlopen lists a module as soon as it is mapped, but tells _dl_find_object only after relocating and sealing it. */
bool image_is_relocated(const struct image *image)
{
    struct dl_find_object found;
    return _dl_find_object(image->dynamic, &found) == 0;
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

static uint32_t next_in_chain(const struct image *image, const char *name, uint32_t previous)
{
    if (image->gnu_hash)
        return next_in_gnu_chain(image->gnu_hash, name, previous);
    return image->sysv_hash ? next_in_sysv_chain(image->sysv_hash, name, previous) : 0;
}

Elf64_Sym *image_next_definition(const struct image *image, const char *name, const Elf64_Sym *previous)
{
    uint32_t index = previous ? (uint32_t)(previous - image->symbols) : 0;
    while ((index = next_in_chain(image, name, index)) != 0) {
        Elf64_Sym *symbol = &image->symbols[index];
        if (symbol->st_shndx != SHN_UNDEF && ELF64_ST_BIND(symbol->st_info) != STB_LOCAL &&
            strcmp(image->strings + symbol->st_name, name) == 0)
            return symbol;
    }
    return NULL;
}

Elf64_Sym *image_default_definition(const struct image *image, const char *name)
{
    Elf64_Sym *symbol = image_next_definition(image, name, NULL);
    while (symbol && image->versions && image->versions[symbol - image->symbols] & VERSION_HIDDEN)
        symbol = image_next_definition(image, name, symbol);
    return symbol;
}

/* The program may have changed what the loader set, so ask the kernel: it adds zero to the word, atomically. */
static bool is_writable(uintptr_t *word)
{
    uint32_t nobody = 0;
    return syscall(SYS_futex, &nobody, FUTEX_WAKE_OP_PRIVATE, 0, 0L, word,
                   FUTEX_OP(FUTEX_OP_ADD, 0, FUTEX_OP_CMP_EQ, 0)) >= 0;
}

static bool is_opened(const struct image *image, const uintptr_t *word)
{
    return (uintptr_t)word >= image->opened.start && (uintptr_t)word < image->opened.end;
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
static int open_segment(struct image *image, const uintptr_t *word)
{
    image_seal(image);
    const Elf64_Phdr *relro = find_segment(image->info, PT_GNU_RELRO, word);
    const Elf64_Phdr *segment = relro ? relro : find_segment(image->info, PT_LOAD, word);
    if (!segment || (!relro && segment->p_flags & PF_W))
        return 0;
    uintptr_t page_mask = (uintptr_t)getpagesize() - 1;
    uintptr_t address = image->info->dlpi_addr + segment->p_vaddr;
    uintptr_t start = address & ~page_mask;
    uintptr_t end = (address + segment->p_memsz + (relro ? 0 : page_mask)) & ~page_mask;
    int protection = PROT_READ | (segment->p_flags & PF_X ? protection_of_code(image->info) : 0);
    if (mprotect((void *)start, end - start, protection | PROT_WRITE) != 0)
        return errno;
    image->opened.start = start;
    image->opened.end = end;
    image->opened.protection = protection;
    return 0;
}

int image_swap(struct image *image, uintptr_t *word, uintptr_t expected, uintptr_t desired)
{
    if (!is_opened(image, word) && !is_writable(word)) {
        int error = open_segment(image, word);
        if (!is_opened(image, word))
            return error;
    }
    __atomic_compare_exchange_n(word, &expected, desired, false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
    return 0;
}

void image_seal(struct image *image)
{
    if (image->opened.end > image->opened.start)
        mprotect((void *)image->opened.start, image->opened.end - image->opened.start, image->opened.protection);
    image->opened.start = image->opened.end = 0;
}
