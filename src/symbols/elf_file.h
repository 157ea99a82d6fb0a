/* An ELF file in memory. It holds no descriptor, since programs close and reuse those that they don't know. */
#pragma once
#include <gelf.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

#include "unwind/modules.h"

/* All zero when closed. */
struct elf_file {
    Elf *elf;
    const uint8_t *bytes;
    size_t size;
    char *path; /* NULL if it was never a file, as the vDSO */
    struct stat status;
    uint8_t build_id[BUILD_ID_MAX];
    size_t build_id_size;
};

/* Each returns 0 or an errno value. */
int elf_file_open(struct elf_file *file, const char *path);
int elf_file_from_memory(struct elf_file *file, const void *start, size_t size);

void elf_file_close(struct elf_file *file);

/* Takes what has been read out of the process's resident memory. It comes back from the file when it is next read. */
void elf_file_drop_pages(const struct elf_file *file);

/* False once the file has been written over in place. Reading it may then raise SIGBUS, or give another build. */
bool elf_file_is_intact(const struct elf_file *file);

bool elf_file_has_build_id(const struct elf_file *file, const void *build_id, size_t size);

/* Each is NULL if there is no such section, or if its contents were stripped. */
Elf_Scn *elf_file_section_named(const struct elf_file *file, const char *name, GElf_Shdr *header);
Elf_Scn *elf_file_section_of_type(const struct elf_file *file, uint32_t type, GElf_Shdr *header);

/* Never NULL. */
const char *elf_file_section_name(const struct elf_file *file, const GElf_Shdr *header);

/* The bytes at an offset, or NULL if they pass the end of the file. */
const uint8_t *elf_file_bytes(const struct elf_file *file, uint64_t offset, uint64_t size);
