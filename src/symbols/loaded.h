/* What the process itself knows of the modules that are loaded now. */
#pragma once
#include <link.h>

#include "base/buffer.h"

/* Appends each module's number, as a uint32_t. The executable's is the first. */
void loaded_list(struct buffer *numbers);

/* Calls `visit` while the module can't be unloaded. False if it is not loaded. */
bool loaded_visit(uint32_t module, void (*visit)(const struct dl_phdr_info *info, void *argument), void *argument);

/* Appends the kernel's path for the module's file: absolute, and right after a rename. Returns 0 or an errno value. */
int loaded_path(uint32_t module, struct buffer *path);

/* Appends the dynamic symbols, and the strings that name them. */
void loaded_dynamic_symbols(const struct dl_phdr_info *info, struct buffer *symbols, struct buffer *strings);
