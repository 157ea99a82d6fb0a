#include "symbols/compressed_dwarf.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/array.h"
#include "runtime/pages.h"
#include "symbols/zlib_section.h"

#define COMPRESSION_ZSTD 2 /* ELFCOMPRESS_ZSTD, which older headers lack */
#define DEFLATE_RATIO_MAX 1032

/* A unit's header and its first entry. */
#define UNIT_HEAD_SIZE 1024

/* The first three are unpacked on demand. What describes variables and macros is left out. */
enum {
    INFO,
    LINE,
    STRINGS,
    FIRST_WHOLE
};
static const char *const section_names[] = {
    ".debug_info", ".debug_line",   ".debug_str",      ".debug_abbrev", ".debug_line_str",   ".debug_str_offsets",
    ".debug_addr", ".debug_ranges", ".debug_rnglists", ".debug_types",  ".gnu_debugaltlink",
};
#define SECTION_COUNT ARRAY_LENGTH(section_names)

struct headers {
    Elf64_Ehdr file;
    Elf64_Shdr sections[2 + SECTION_COUNT]; /* after the empty one, and that of the names */
    char names[1 + SECTION_COUNT][32];      /* after the empty one */
};

struct section {
    struct zlib_section zlib; /* its `packed` is NULL if the section is copied as it is stored */
    const uint8_t *stored;    /* NULL if the file has no such section */
    bool is_compressed;
    size_t offset, size; /* in our file */
};

struct compressed_dwarf {
    const struct elf_file *file;
    struct section sections[SECTION_COUNT];
    uint8_t *bytes;
    size_t size;
    Elf *elf;
};

static bool read_compression(const struct elf_file *file, const GElf_Shdr *header, Elf64_Chdr *compression)
{
    const uint8_t *stored = elf_file_bytes(file, header->sh_offset, header->sh_size);
    if (!(header->sh_flags & SHF_COMPRESSED) || !stored || header->sh_size < sizeof *compression)
        return false;
    memcpy(compression, stored, sizeof *compression);
    return true;
}

bool has_zstd_sections(const struct elf_file *file)
{
    GElf_Shdr header;
    Elf64_Chdr compression;
    for (size_t i = 0; i < SECTION_COUNT; i++)
        if (elf_file_section_named(file, section_names[i], &header) && read_compression(file, &header, &compression) &&
            compression.ch_type == COMPRESSION_ZSTD)
            return true;
    return false;
}

static size_t whole_pages(size_t size)
{
    return (size + (size_t)getpagesize() - 1) & ~((size_t)getpagesize() - 1);
}

/* An empty byte follows each section, so that its last string ends. */
static bool place_section(struct compressed_dwarf *dwarf, struct section *section, const GElf_Shdr *header)
{
    Elf64_Chdr compression;
    section->stored = elf_file_bytes(dwarf->file, header->sh_offset, header->sh_size);
    section->size = header->sh_size;
    section->is_compressed = read_compression(dwarf->file, header, &compression);
    if (section->is_compressed && compression.ch_type == ELFCOMPRESS_ZLIB) {
        section->size = compression.ch_size;
        section->is_compressed = false;
        section->zlib = (struct zlib_section){
            .file = dwarf->file,
            .packed = section->stored + sizeof compression,
            .packed_size = header->sh_size - sizeof compression,
            .size = section->size,
        };
    }
    section->offset = dwarf->size;
    dwarf->size += whole_pages(section->size + 1);
    return section->stored && section->size / DEFLATE_RATIO_MAX <= header->sh_size;
}

static int lay_out(struct compressed_dwarf *dwarf)
{
    GElf_Shdr header;
    dwarf->size = whole_pages(sizeof(struct headers));
    for (size_t i = 0; i < SECTION_COUNT; i++)
        if (elf_file_section_named(dwarf->file, section_names[i], &header) &&
            !place_section(dwarf, &dwarf->sections[i], &header))
            return ENOEXEC;
    dwarf->bytes = pages_map(dwarf->size);
    for (size_t i = 0; dwarf->bytes && i < SECTION_COUNT; i++)
        dwarf->sections[i].zlib.bytes = dwarf->bytes + dwarf->sections[i].offset;
    return dwarf->bytes ? 0 : ENOMEM;
}

int compressed_dwarf_open(const struct elf_file *file, struct compressed_dwarf **result)
{
    GElf_Shdr header;
    *result = NULL;
    if (!elf_file_section_named(file, section_names[INFO], &header) || !(header.sh_flags & SHF_COMPRESSED) ||
        file->bytes[EI_CLASS] != ELFCLASS64 || file->bytes[EI_DATA] != ELFDATA2LSB)
        return 0;
    struct compressed_dwarf *dwarf = calloc(1, sizeof *dwarf);
    if (!dwarf)
        return ENOMEM;
    dwarf->file = file;
    int error = lay_out(dwarf);
    if (error)
        free(dwarf);
    else
        *result = dwarf;
    return error;
}

static void write_headers(struct compressed_dwarf *dwarf)
{
    struct headers *headers = (struct headers *)(void *)dwarf->bytes;
    memcpy(&headers->file, dwarf->file->bytes, sizeof headers->file);
    headers->file.e_phoff = headers->file.e_phnum = 0;
    headers->file.e_shoff = offsetof(struct headers, sections);
    headers->file.e_shstrndx = 1;
    headers->file.e_shnum = 2;
    headers->sections[1] = (Elf64_Shdr){
        .sh_type = SHT_STRTAB,
        .sh_offset = offsetof(struct headers, names),
        .sh_size = sizeof headers->names,
    };
    for (size_t i = 0; i < SECTION_COUNT; i++) {
        const struct section *section = &dwarf->sections[i];
        if (!section->stored)
            continue;
        memcpy(headers->names[1 + i], section_names[i], strlen(section_names[i]));
        headers->sections[headers->file.e_shnum++] = (Elf64_Shdr){
            .sh_name = (uint32_t)((1 + i) * sizeof *headers->names),
            .sh_type = SHT_PROGBITS,
            .sh_flags = section->is_compressed ? SHF_COMPRESSED : 0,
            .sh_offset = section->offset,
            .sh_size = section->size,
            .sh_addralign = section->is_compressed ? _Alignof(Elf64_Chdr) : 1,
        };
    }
}

/* Units and line tables start with their length: 32 bits, or an escape and 64. 0 if it is not valid. */
static size_t size_at(struct zlib_section *section, size_t offset)
{
    uint32_t short_length;
    uint64_t length;
    size_t header = sizeof short_length, room = section->size - offset;
    if (offset >= section->size || room < header)
        return 0;
    zlib_section_load(section, offset, header + sizeof length);
    memcpy(&short_length, section->bytes + offset, sizeof short_length);
    length = short_length;
    if (short_length == UINT32_MAX && room >= header + sizeof length) {
        memcpy(&length, section->bytes + offset + header, sizeof length);
        header += sizeof length;
    }
    return length && length <= room - header ? header + length : 0;
}

/* To find any unit, libdw reads the heads of all that come before it. */
static void pin_unit_heads(struct zlib_section *info)
{
    for (size_t offset = 0, size; (size = size_at(info, offset)); offset += size)
        zlib_section_pin(info, offset, UNIT_HEAD_SIZE);
}

Elf *compressed_dwarf_begin(struct compressed_dwarf *dwarf)
{
    write_headers(dwarf);
    for (size_t i = 0; i < SECTION_COUNT; i++) {
        struct section *section = &dwarf->sections[i];
        if (section->stored && !section->zlib.packed)
            memcpy(dwarf->bytes + section->offset, section->stored, section->size);
        else if (i >= FIRST_WHOLE)
            zlib_section_load(&section->zlib, 0, section->size);
    }
    pin_unit_heads(&dwarf->sections[INFO].zlib);
    dwarf->elf = elf_memory((char *)dwarf->bytes, dwarf->size);
    return dwarf->elf;
}

void compressed_dwarf_end(struct compressed_dwarf *dwarf)
{
    elf_end(dwarf->elf);
    dwarf->elf = NULL;
    zlib_section_release(&dwarf->sections[INFO].zlib);
    zlib_section_release(&dwarf->sections[LINE].zlib);
}

void compressed_dwarf_release(struct compressed_dwarf *dwarf)
{
    for (size_t i = 0; dwarf && i < SECTION_COUNT; i++) {
        struct section *section = &dwarf->sections[i];
        if (section->zlib.packed)
            zlib_section_release(&section->zlib);
        else
            madvise(dwarf->bytes + section->offset, whole_pages(section->size), MADV_DONTNEED);
    }
}

void compressed_dwarf_close(struct compressed_dwarf *dwarf)
{
    if (!dwarf)
        return;
    elf_end(dwarf->elf);
    for (size_t i = 0; i < SECTION_COUNT; i++)
        zlib_section_close(&dwarf->sections[i].zlib);
    pages_unmap(dwarf->bytes, dwarf->size);
    free(dwarf);
}

static size_t offset_in(const struct zlib_section *section, const void *pointer)
{
    return (uintptr_t)pointer - (uintptr_t)section->bytes;
}

static void load_with_length(struct zlib_section *section, size_t offset)
{
    zlib_section_load(section, offset, size_at(section, offset));
}

void compressed_dwarf_load_unit(struct compressed_dwarf *dwarf, const void *header)
{
    if (dwarf)
        load_with_length(&dwarf->sections[INFO].zlib, offset_in(&dwarf->sections[INFO].zlib, header));
}

void compressed_dwarf_load_string(struct compressed_dwarf *dwarf, const char *string)
{
    if (dwarf)
        zlib_section_load_string(&dwarf->sections[STRINGS].zlib, offset_in(&dwarf->sections[STRINGS].zlib, string));
}

void compressed_dwarf_load_lines(struct compressed_dwarf *dwarf, uint64_t offset)
{
    if (dwarf)
        load_with_length(&dwarf->sections[LINE].zlib, offset);
}

size_t compressed_dwarf_base_size(const struct compressed_dwarf *dwarf)
{
    size_t size = 0;
    for (size_t i = 0; dwarf && i < SECTION_COUNT; i++) {
        const struct section *section = &dwarf->sections[i];
        /* zstd packs DWARF to about a fifth. */
        size += section->is_compressed ? 5 * section->size : i >= FIRST_WHOLE ? section->size : 0;
    }
    return size;
}

bool compressed_dwarf_is_damaged(const struct compressed_dwarf *dwarf)
{
    for (size_t i = 0; dwarf && i < SECTION_COUNT; i++)
        if (dwarf->sections[i].zlib.is_damaged)
            return true;
    return false;
}
