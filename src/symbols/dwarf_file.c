#include "symbols/dwarf_file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "runtime/descriptors.h"

#define PACKAGE_SUFFIX ".dwp"

static bool has_package(const struct elf_file *file)
{
    char path[PATH_MAX + sizeof PACKAGE_SUFFIX];
    if (!file->path || !realpath(file->path, path))
        return false;
    memcpy(path + strlen(path), PACKAGE_SUFFIX, sizeof PACKAGE_SUFFIX);
    return access(path, R_OK) == 0;
}

/*
 * libdw finds the package only through /proc/self/fd, by the descriptor that it was given. That folder shows the
 * program's table, so this is the one file that we open there.
 */
static void begin_by_descriptor(void *argument)
{
    struct dwarf_file *file = argument;
    int descriptor = open(file->file->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (descriptor < 0)
        return;
    const struct stat *mapped = &file->file->status;
    struct stat now;
    if (fstat(descriptor, &now) == 0 && now.st_dev == mapped->st_dev && now.st_ino == mapped->st_ino)
        file->dwarf = dwarf_begin(descriptor, DWARF_C_READ);
    if (file->dwarf)
        elf_cntl(dwarf_getelf(file->dwarf), ELF_C_FDDONE);
    close(descriptor);
}

static int begin_in_memory(struct dwarf_file *file)
{
    int error = file->compressed ? 0 : compressed_dwarf_open(file->file, &file->compressed);
    if (error)
        return error;
    errno = 0;
    Elf *elf = file->compressed ? compressed_dwarf_begin(file->compressed) : file->file->elf;
    if (errno == ENOMEM)
        return ENOMEM;
    file->dwarf = dwarf_begin_elf(elf, DWARF_C_READ, NULL);
    if (errno == ENOMEM) /* libdw goes on without a section that it had no room to unpack */
        return ENOMEM;
    return file->dwarf ? 0 : ENOEXEC;
}

int dwarf_file_begin(struct dwarf_file *file, Dwarf_OOM on_no_memory)
{
    file->has_package = has_package(file->file);
    file->dwarf = NULL;
    if (file->has_package)
        in_program_table(begin_by_descriptor, file);
    int error = file->dwarf ? 0 : begin_in_memory(file);
    if (file->dwarf)
        dwarf_new_oom_handler(file->dwarf, on_no_memory);
    return error;
}

void dwarf_file_end(struct dwarf_file *file)
{
    dwarf_end(file->dwarf);
    file->dwarf = NULL;
    if (file->compressed)
        compressed_dwarf_end(file->compressed);
    elf_file_drop_pages(file->file);
}

void dwarf_file_close(struct dwarf_file *file)
{
    dwarf_end(file->dwarf);
    compressed_dwarf_close(file->compressed);
}
