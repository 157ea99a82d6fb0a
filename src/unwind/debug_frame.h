/* .debug_frame is not loaded with its module, so it has to be handed to the unwinder. Not signal-safe. */
#pragma once
#include "unwind/eh_frame.h"

/* A larger section is ignored. */
#define DEBUG_FRAME_BYTES_MAX ((size_t)64 << 20)

/* Go's is not: it doesn't describe the changes of stack. */
bool debug_frame_is_usable(uint32_t module);

/* Whether most of such a module, which is loaded, lacks .eh_frame. */
bool debug_frame_is_needed(uint32_t module, uintptr_t bias);

/* Copies and indexes a section, in one block for free. NULL if it describes nothing, or memory runs out. */
struct debug_frame *debug_frame_create(const void *bytes, size_t size);

/* The same for the .eh_frame at this ELF address, which is not copied. The view's bias is 0. */
struct debug_frame *eh_frame_index_create(const struct module_view *unrelocated, uintptr_t start, size_t size);

/* Walks use the section from now on. */
void debug_frame_install(uint32_t module, const void *bytes, size_t size);
