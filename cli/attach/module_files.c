#include "cli/attach/module_files.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "base/text.h"
#include "symbols/file_search.h"

#define LARGEST_IMAGE ((uint64_t)1 << 30)
#define MOST_HEADERS 64

struct file_hunt {
    const struct module_source *source;
    struct file_mapping wanted;
    struct elf_file *file;
    int error;
};

/* Overlay file systems and btrfs give a file one device in /proc and another in stat. */
enum strictness {
    SAME_DEVICE,
    SAME_INODE
};

static bool is_wanted(const struct file_mapping *wanted, const struct elf_file *file, enum strictness strictness)
{
    if (wanted->build_id_size)
        return elf_file_has_build_id(file, wanted->build_id, wanted->build_id_size);
    return file->status.st_ino == wanted->inode && (strictness == SAME_INODE || file->status.st_dev == wanted->device);
}

static bool try_file(struct file_hunt *hunt, const char *folder, const char *path, enum strictness strictness)
{
    struct buffer whole = {0};
    struct stat status;
    buffer_printf(&whole, "%s%s", folder, path);
    /* Merely opening a device may set something off. */
    int error = stat(buffer_text(&whole), &status) != 0 ? errno
                : S_ISREG(status.st_mode)               ? elf_file_open(hunt->file, whole.data)
                                                        : ENOEXEC;
    buffer_free(&whole);
    if (!error && is_wanted(&hunt->wanted, hunt->file, strictness))
        return true;
    elf_file_close(hunt->file);
    if (*path && error && error != ENOENT)
        hunt->error = error;
    return false;
}

/* Paths that outlast the process come first, since the debug information may name further files beside this one. */
static bool try_files(struct file_hunt *hunt)
{
    const struct module_source *source = hunt->source;
    char range[64];
    snprintf(range, sizeof range, "map_files/%" PRIx64 "-%" PRIx64, hunt->wanted.start, hunt->wanted.end);
    return try_file(hunt, "", source->path, SAME_DEVICE) || try_file(hunt, source->root, source->path, SAME_INODE) ||
           try_file(hunt, proc_path(source->tid, "root").text, source->path, SAME_INODE) ||
           try_file(hunt, proc_path(source->tid, "exe").text, "", SAME_INODE) ||
           try_file(hunt, proc_path(source->tid, range).text, "", SAME_INODE) ||
           try_file(hunt, "", source->path, SAME_INODE);
}

/* Where the start of the file is mapped, or 0. */
static uint64_t find_elf_header(const struct module_source *source)
{
    struct buffer maps = {0};
    uint64_t address = 0;
    proc_read(source->tid, "maps", &maps);
    struct file_mapping other;
    for (char *rest = maps.data; proc_next_mapping(&rest, &other) && other.start <= source->mapping->start;)
        if (other.offset == 0 && starts_with(other.path, source->path))
            address = other.start;
    buffer_free(&maps);
    return address;
}

static bool read_at(int memory, uint64_t address, void *to, uint64_t size)
{
    return pread(memory, to, size, (off_t)address) == (ssize_t)size;
}

static bool is_constant(const Elf64_Phdr *segment)
{
    return segment->p_type == PT_LOAD && (segment->p_flags & (PF_R | PF_W)) == PF_R &&
           segment->p_offset <= LARGEST_IMAGE && segment->p_filesz <= LARGEST_IMAGE - segment->p_offset;
}

/* Each constant segment at its offset in the file. NULL on failure. */
static void *copy_image(int memory, uint64_t start, size_t *size)
{
    Elf64_Ehdr header;
    Elf64_Phdr segments[MOST_HEADERS];
    if (!read_at(memory, start, &header, sizeof header) || header.e_phnum > MOST_HEADERS ||
        !read_at(memory, start + header.e_phoff, segments, header.e_phnum * sizeof *segments))
        return NULL;
    uint64_t bias = 0;
    *size = sizeof header;
    for (const Elf64_Phdr *segment = segments; segment < segments + header.e_phnum; segment++) {
        if (segment->p_type == PT_LOAD && segment->p_offset == 0)
            bias = start - segment->p_vaddr;
        if (is_constant(segment) && segment->p_offset + segment->p_filesz > *size)
            *size = segment->p_offset + segment->p_filesz;
    }
    char *image = calloc(1, *size);
    for (const Elf64_Phdr *segment = segments; image && segment < segments + header.e_phnum; segment++)
        if (is_constant(segment))
            read_at(memory, bias + segment->p_vaddr, image + segment->p_offset, segment->p_filesz);
    header.e_shoff = header.e_shnum = header.e_shstrndx = 0;
    return image ? memcpy(image, &header, sizeof header) : NULL;
}

static void *open_from_memory(const struct module_source *source, struct elf_file *file)
{
    const uint64_t start = find_elf_header(source);
    const int memory = start ? open(proc_path(source->tid, "mem").text, O_RDONLY | O_CLOEXEC) : -1;
    if (memory < 0)
        return NULL;
    size_t size = 0;
    void *image = copy_image(memory, start, &size);
    close(memory);
    if (image)
        elf_file_from_memory(file, image, size);
    return image;
}

/* Every process has the same. */
static int open_vdso(struct elf_file *file)
{
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
    return header ? elf_file_from_memory(file, header, header->e_shoff + (size_t)header->e_shnum * header->e_shentsize)
                  : ENOENT;
}

int module_file_find(const struct module_source *source, struct elf_file *file, void **image)
{
    struct file_hunt hunt = {source, *source->mapping, file, ERROR_OTHER_BUILD};
    *image = NULL;
    if (source->path[0] != '/')
        return open_vdso(file);
    if (try_files(&hunt))
        return 0;
    struct elf_file copy = {0};
    *image = open_from_memory(source, &copy);
    /* The same build may have been installed again. */
    hunt.wanted.build_id_size = copy.build_id_size;
    memcpy(hunt.wanted.build_id, copy.build_id, copy.build_id_size);
    if (copy.build_id_size && try_files(&hunt)) {
        elf_file_close(&copy);
        free(*image);
        *image = NULL;
        return 0;
    }
    *file = copy;
    return hunt.error;
}
