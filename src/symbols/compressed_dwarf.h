/*
 * libdw unpacks every compressed section whole, which for a large library takes hundreds of megabytes. So it is given
 * an ELF file of our own making instead, in which the entries, lines and strings are zeros until they are asked for.
 * Whoever reads them must load them first: die.h does that.
 */
#pragma once
#include "symbols/elf_file.h"

struct compressed_dwarf;

/* Returns 0 or an errno value. `*result` is NULL if the file's DWARF is not compressed. It borrows the file. */
int compressed_dwarf_open(const struct elf_file *file, struct compressed_dwarf **result);
void compressed_dwarf_close(struct compressed_dwarf *dwarf);

/* The file for libdw, with the small sections and the first entry of each unit. NULL if memory runs out. */
Elf *compressed_dwarf_begin(struct compressed_dwarf *dwarf);

/* Ends that file, and gives back the memory of its units. It can be begun again. */
void compressed_dwarf_end(struct compressed_dwarf *dwarf);

/* After that, gives back the memory of what all units share. It accepts NULL. */
void compressed_dwarf_release(struct compressed_dwarf *dwarf);

/* These accept NULL, and pointers that lead elsewhere. If memory runs out, errno says so. */
void compressed_dwarf_load_unit(struct compressed_dwarf *dwarf, const void *header);
void compressed_dwarf_load_string(struct compressed_dwarf *dwarf, const char *string);
void compressed_dwarf_load_lines(struct compressed_dwarf *dwarf, uint64_t offset);

/* Roughly the bytes of the sections that are unpacked whole. */
size_t compressed_dwarf_base_size(const struct compressed_dwarf *dwarf);

bool compressed_dwarf_is_damaged(const struct compressed_dwarf *dwarf);

/* Such sections are left to libdw, which can unpack them since elfutils 0.189. */
bool has_zstd_sections(const struct elf_file *file);
