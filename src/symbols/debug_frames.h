/* Reads .debug_frame for the unwinder, which runs in signal handlers and can't open files. */
#pragma once
#include "symbols/elf_file.h"

/* For the modules that have been loaded since the last call, with the cache's lock held. A failure is passed over. */
void debug_frames_load(void);

/* From one file, which may be closed. False if it has no such section. */
bool debug_frames_install(uint32_t module, const struct elf_file *file);
