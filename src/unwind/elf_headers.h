/* What the headers of a loaded ELF file say about it. Signal-safe. */
#pragma once
#include <elf.h>

#include "unwind/memory.h"
#include "unwind/modules.h"

struct elf_headers {
    struct memory *memory;
    uintptr_t bias;    /* memory address minus ELF address */
    uintptr_t headers; /* where the program headers are in memory */
    size_t header_count;
};

struct debug_frame;

/* The readable parts of a module, by ELF address. */
#define LAYOUT_SEGMENTS 8
struct layout {
    uintptr_t eh_frame_hdr; /* 0 if there is none */
    size_t segment_count;
    struct segment {
        uintptr_t start;
        uintptr_t end;
        bool is_code;
    } segments[LAYOUT_SEGMENTS];
    bool is_vdso;
    bool is_go;        /* Go's code changes stacks, and only its frame pointers lead back */
    bool is_generated; /* it stands for all the memory outside modules */
    _Atomic(const struct debug_frame *) debug_frame;

    /* Only for a module of another process. */
    uintptr_t entry;                          /* where its first thread starts, which may have no unwind data */
    const struct debug_frame *eh_frame_index; /* static programs are often linked without .eh_frame_hdr */
};

/* The executable's headers are given by the kernel, a library's by the ELF header at the start of its mapping. */
struct elf_headers elf_headers_of_executable(uintptr_t bias);
struct elf_headers elf_headers_of_library(struct memory *memory, uintptr_t start, uintptr_t bias);

void elf_headers_read_layout(const struct elf_headers *elf, struct layout *layout);

/* Returns the id's size, or 0 if there is none. */
size_t elf_headers_read_build_id(const struct elf_headers *elf, uint8_t id[BUILD_ID_MAX]);

/* A hash that tells builds apart, even without a build id. It is cheap enough for every walk. */
uint64_t elf_headers_fingerprint(const struct elf_headers *elf);

/* NULL if no segment holds the address. */
static inline const struct segment *layout_find(const struct layout *layout, uintptr_t address)
{
    for (size_t i = 0; i < layout->segment_count; i++)
        if (address >= layout->segments[i].start && address < layout->segments[i].end)
            return &layout->segments[i];
    return NULL;
}
