/* Finds the ELF file behind a mapping of another process, which may be in another mount namespace, or deleted. */
#pragma once
#include "cli/attach/proc.h"
#include "symbols/elf_file.h"

#define DELETED_MARK " (deleted)"

struct module_source {
    const struct file_mapping *mapping;
    const char *path; /* the mapping's, without DELETED_MARK */
    pid_t tid;
    const char *root; /* a lasting way to the root folder of the process that was attached to */
};

/*
 * Never another build's. If no file is in reach, `file` is made from the process's memory, and so has unwind data and
 * a build id but no symbols; the caller frees `*image` after closing it. Returns 0, or why there is no real file.
 */
int module_file_find(const struct module_source *source, struct elf_file *file, void **image);
