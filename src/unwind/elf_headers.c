#include "unwind/elf_headers.h"

#include <sys/auxv.h>

#include "runtime/random.h"

/* Without a build id, this much of the end of each read-only segment stands for the code and its unwind data. */
#define FINGERPRINT_BYTES ((uintptr_t)512)

struct elf_headers elf_headers_of_executable(uintptr_t bias)
{
    return (struct elf_headers){.bias = bias, .headers = getauxval(AT_PHDR), .header_count = getauxval(AT_PHNUM)};
}

struct elf_headers elf_headers_of_library(struct memory *memory, uintptr_t start, uintptr_t bias)
{
    struct elf_headers elf = {.memory = memory, .bias = bias};
    Elf64_Ehdr header;
    if (!memory_read(memory, start, &header, sizeof header) || header.e_ident[EI_MAG0] != ELFMAG0 ||
        header.e_ident[EI_MAG1] != ELFMAG1 || header.e_phentsize != sizeof(Elf64_Phdr))
        return elf;
    /* Only the first page is known to be mapped. */
    if (header.e_phoff < PAGE_BYTES && header.e_phoff + header.e_phnum * sizeof(Elf64_Phdr) <= PAGE_BYTES) {
        elf.headers = start + header.e_phoff;
        elf.header_count = header.e_phnum;
    }
    return elf;
}

static bool read_header(const struct elf_headers *elf, size_t index, Elf64_Phdr *header)
{
    return index < elf->header_count &&
           memory_read(elf->memory, elf->headers + index * sizeof *header, header, sizeof *header);
}

static bool is_readable_segment(const Elf64_Phdr *header)
{
    return header->p_type == PT_LOAD && (header->p_flags & PF_R);
}

static bool is_loaded(const struct elf_headers *elf, const Elf64_Phdr *part)
{
    Elf64_Phdr header;
    for (size_t i = 0; read_header(elf, i, &header); i++) {
        uintptr_t offset = part->p_vaddr - header.p_vaddr;
        if (is_readable_segment(&header) && offset < header.p_filesz && part->p_filesz <= header.p_filesz - offset)
            return true;
    }
    return false;
}

#define NOTE_OWNER_SIZE 4
#define NT_GO_BUILD_ID 4

/* Returns the size of the note's body, or 0. */
static size_t find_note_in(const struct elf_headers *elf, const Elf64_Phdr *notes, const char owner[NOTE_OWNER_SIZE],
                           uint32_t type, uintptr_t *body_address)
{
    uintptr_t start = elf->bias + notes->p_vaddr;
    uintptr_t padding = notes->p_align == 8 ? 7 : 3;
    struct {
        Elf64_Nhdr header;
        char owner[NOTE_OWNER_SIZE];
    } note;
    uintptr_t at = 0;
    while (at + sizeof note <= notes->p_filesz && memory_read(elf->memory, start + at, &note, sizeof note)) {
        uintptr_t body = (at + sizeof note.header + note.header.n_namesz + padding) & ~padding;
        size_t size = note.header.n_descsz;
        if (note.header.n_type == type && __builtin_memcmp(note.owner, owner, sizeof note.owner) == 0) {
            *body_address = start + body;
            return body + size <= notes->p_filesz ? size : 0;
        }
        at = (body + size + padding) & ~padding;
    }
    return 0;
}

static size_t find_note(const struct elf_headers *elf, const char owner[NOTE_OWNER_SIZE], uint32_t type,
                        uintptr_t *body_address)
{
    size_t size = 0;
    Elf64_Phdr header;
    for (size_t i = 0; size == 0 && read_header(elf, i, &header); i++)
        if (header.p_type == PT_NOTE && is_loaded(elf, &header))
            size = find_note_in(elf, &header, owner, type, body_address);
    return size;
}

size_t elf_headers_read_build_id(const struct elf_headers *elf, uint8_t id[BUILD_ID_MAX])
{
    uintptr_t body = 0;
    size_t size = find_note(elf, ELF_NOTE_GNU, NT_GNU_BUILD_ID, &body);
    return size > 0 && size <= BUILD_ID_MAX && memory_read(elf->memory, body, id, size) ? size : 0;
}

void elf_headers_read_layout(const struct elf_headers *elf, struct layout *layout)
{
    layout->eh_frame_hdr = 0;
    layout->segment_count = 0;
    layout->is_go = find_note(elf, "Go\0", NT_GO_BUILD_ID, &(uintptr_t){0}) > 0;
    Elf64_Phdr header;
    for (size_t i = 0; read_header(elf, i, &header); i++) {
        if (header.p_type == PT_GNU_EH_FRAME)
            layout->eh_frame_hdr = header.p_vaddr;
        if (is_readable_segment(&header) && layout->segment_count < LAYOUT_SEGMENTS)
            layout->segments[layout->segment_count++] =
                (struct segment){header.p_vaddr, header.p_vaddr + header.p_filesz, header.p_flags & PF_X};
    }
}

UNSANITIZED static uint64_t hash_words(struct memory *memory, uintptr_t address, size_t size, uint64_t hash)
{
    for (uint64_t word = 0; size >= sizeof word; size -= sizeof word, address += sizeof word) {
        if (!memory)
            word = *(const any_word *)address;
        else if (!memory_read(memory, address, &word, sizeof word))
            break;
        hash = (hash << 23 | hash >> 41) + mix_bits(word);
    }
    return hash;
}

uint64_t elf_headers_fingerprint(const struct elf_headers *elf)
{
    uint8_t id[BUILD_ID_MAX] = {0};
    size_t id_size = elf_headers_read_build_id(elf, id);
    if (id_size > 0)
        return hash_words(NULL, (uintptr_t)id, id_size + 7, 0);

    uint64_t hash = hash_words(elf->memory, elf->headers, elf->header_count * sizeof(Elf64_Phdr), 0);
    Elf64_Phdr header;
    for (size_t i = 0; read_header(elf, i, &header); i++) {
        if (!is_readable_segment(&header) || (header.p_flags & PF_W))
            continue;
        uintptr_t size = header.p_filesz < FINGERPRINT_BYTES ? header.p_filesz : FINGERPRINT_BYTES;
        hash = hash_words(elf->memory, elf->bias + header.p_vaddr + header.p_filesz - size, size, hash);
    }
    return hash;
}
