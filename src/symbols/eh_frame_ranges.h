/* Where functions start and end, according to .eh_frame. Stripping leaves that in. Each is false if memory runs out. */
#pragma once
#include <link.h>

#include "symbols/elf_file.h"
#include "symbols/range_map.h"

bool eh_frame_ranges_from_file(struct range_map *ranges, const struct elf_file *file);
bool eh_frame_ranges_from_memory(struct range_map *ranges, const struct dl_phdr_info *object);
