/*
 * Finds the files that describe a module, on this machine only, and never takes another build's. Each function
 * returns 0 or an errno value.
 */
#pragma once
#include <errno.h>

#include "base/buffer.h"
#include "symbols/elf_file.h"

#define SYSTEM_DEBUG_FOLDER "/usr/lib/debug"

/* The file that was loaded has been deleted or replaced. */
#define ERROR_OTHER_BUILD ESTALE

/* Whether a later try may go better. */
static inline bool error_is_passing(int error)
{
    return error == ENOMEM || error == EMFILE || error == ENFILE || error == EINTR || error == EIO;
}

/* The module's own file. `path` receives the name to show for it, whether or not it is found. */
int search_module_file(uint32_t module, struct elf_file *file, struct buffer *path);

/* Its separate debug file, by build id or else by the debug link in `file`, which may be closed. */
int search_debug_file(uint32_t module, const char *path, const struct elf_file *file, struct elf_file *debug_file);

/* A debug file in the folder's .build-id tree. */
int search_by_build_id(const char *folder, const void *build_id, size_t size, struct elf_file *file);

/* The file into which dwz moved what `owner` shares with other debug files. */
int search_shared_debug_file(const struct elf_file *owner, const char *link, const void *build_id, size_t size,
                             struct elf_file *shared);

void append_hex(struct buffer *out, const void *bytes, size_t size);
