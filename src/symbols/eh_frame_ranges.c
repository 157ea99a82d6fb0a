#include "symbols/eh_frame_ranges.h"

#include <dwarf.h>
#include <string.h>

/* The start of .eh_frame_hdr, as every linker writes it. Sorted entries follow. */
struct index_header {
    uint8_t version;
    uint8_t pointer_encoding;
    uint8_t count_encoding;
    uint8_t entry_encoding;
    int32_t pointer;
    uint32_t count;
};

/* Both are relative to the header. */
struct index_entry {
    int32_t function;
    int32_t description;
};

struct description {
    uint32_t length;
    uint32_t common_entry;
    int32_t function; /* relative to this field */
    uint32_t function_size;
};

/* The contents of the segment that holds the unwind data. */
struct segment {
    const uint8_t *bytes;
    uint64_t address;
    uint64_t size;
};

static bool read_at(const struct segment *segment, uint64_t address, void *out, size_t size)
{
    uint64_t offset = address - segment->address;
    if (!segment->bytes || offset > segment->size || size > segment->size - offset)
        return false;
    memcpy(out, segment->bytes + offset, size);
    return true;
}

static uint64_t displaced(uint64_t address, int32_t distance)
{
    return address + (uint64_t)(int64_t)distance;
}

static bool read_index(struct range_map *ranges, const struct segment *segment, uint64_t index)
{
    struct index_header header;
    if (!read_at(segment, index, &header, sizeof header) || header.count_encoding != DW_EH_PE_udata4 ||
        header.entry_encoding != (DW_EH_PE_datarel | DW_EH_PE_sdata4))
        return true;
    struct index_entry entry;
    for (uint32_t i = 0;
         i < header.count && read_at(segment, index + sizeof header + i * sizeof entry, &entry, sizeof entry); i++) {
        uint64_t start = displaced(index, entry.function), address = displaced(index, entry.description);
        struct description description;
        /* A description in another encoding does not lead back to its function, and is left out. */
        if (read_at(segment, address, &description, sizeof description) &&
            displaced(address + offsetof(struct description, function), description.function) == start &&
            !range_map_add(ranges, start, start + description.function_size, 0))
            return false;
    }
    return true;
}

/* The loaded segment that holds the index, or NULL. */
static const ElfW(Phdr) * find_index(const ElfW(Phdr) * segments, size_t count, uint64_t *index)
{
    *index = 0;
    for (size_t i = 0; i < count; i++)
        if (segments[i].p_type == PT_GNU_EH_FRAME)
            *index = segments[i].p_vaddr;
    for (size_t i = 0; *index && i < count; i++)
        if (segments[i].p_type == PT_LOAD && *index - segments[i].p_vaddr < segments[i].p_filesz)
            return &segments[i];
    return NULL;
}

static bool is_code(const ElfW(Phdr) * segments, size_t count, uint64_t start, uint64_t size)
{
    for (const ElfW(Phdr) *segment = segments; segment < segments + count; segment++)
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_X && start - segment->p_vaddr < segment->p_memsz)
            return size <= segment->p_memsz - (start - segment->p_vaddr);
    return false;
}

/* A static program is often linked without the index. A description in another encoding leads to no code. */
static bool read_section(struct range_map *ranges, const struct elf_file *file, const ElfW(Phdr) * segments,
                         size_t count)
{
    GElf_Shdr header;
    if (!elf_file_section_named(file, ".eh_frame", &header))
        return true;
    const struct segment section = {elf_file_bytes(file, header.sh_offset, header.sh_size), header.sh_addr,
                                    header.sh_size};
    struct description description;
    for (uint64_t at = section.address; read_at(&section, at, &description, sizeof description);
         at += sizeof description.length + description.length) {
        uint64_t start = displaced(at + offsetof(struct description, function), description.function);
        if (description.length && description.common_entry &&
            is_code(segments, count, start, description.function_size) &&
            !range_map_add(ranges, start, start + description.function_size, 0))
            return false;
    }
    range_map_sort(ranges);
    return true;
}

bool eh_frame_ranges_from_file(struct range_map *ranges, const struct elf_file *file)
{
    size_t count;
    uint64_t index;
    const ElfW(Phdr) *segments = elf64_getphdr(file->elf);
    if (!segments || (uintptr_t)segments % _Alignof(ElfW(Phdr)) != 0 || elf_getphdrnum(file->elf, &count) != 0)
        return true;
    const ElfW(Phdr) *found = find_index(segments, count, &index);
    if (!found)
        return read_section(ranges, file, segments, count);
    const uint8_t *bytes = elf_file_bytes(file, found->p_offset, found->p_filesz);
    return read_index(ranges, &(struct segment){bytes, found->p_vaddr, found->p_filesz}, index);
}

bool eh_frame_ranges_from_memory(struct range_map *ranges, const struct dl_phdr_info *object)
{
    uint64_t index;
    const ElfW(Phdr) *found = find_index(object->dlpi_phdr, object->dlpi_phnum, &index);
    if (!found)
        return true;
    const uint8_t *bytes = (const uint8_t *)(object->dlpi_addr + found->p_vaddr);
    return read_index(ranges, &(struct segment){bytes, found->p_vaddr, found->p_filesz}, index);
}
