/*
 * Random access to a section that is one zlib stream. It is unpacked page by page, as it is asked for, into address
 * space of its full size. Copies of the inflater's state let a later request start near its page.
 */
#pragma once
#include <zlib.h>

#include "symbols/elf_file.h"

/* Start from {0}, and set the first five. It must not move once it has been read. */
struct zlib_section {
    const struct elf_file *file;
    const uint8_t *packed;
    size_t packed_size;
    uint8_t *bytes; /* zeroed anonymous pages */
    size_t size;

    uint8_t *page_states;
    z_stream stream;
    z_stream *checkpoints;
    size_t checkpoint_count;
    bool is_damaged; /* what could not be unpacked reads as zeros */
};

/* Unpacks a range, or as much of it as is in the section. If memory runs out, errno says so. */
void zlib_section_load(struct zlib_section *section, size_t offset, size_t size);

/* The same, and the range stays when the rest is released. */
void zlib_section_pin(struct zlib_section *section, size_t offset, size_t size);

/* Unpacks the string that starts at `offset`. */
void zlib_section_load_string(struct zlib_section *section, size_t offset);

/* Gives the unpacked pages back to the system. */
void zlib_section_release(struct zlib_section *section);

void zlib_section_close(struct zlib_section *section);
