#include "symbols/elf_file.h"
#include "runtime/descriptors.h"
#include "runtime/pages.h"

#include <errno.h>
#include <fcntl.h>
#include <gelf.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* libelf has no public error codes, but leaves errno as the allocator set it. */
static int libelf_error(void)
{
    return errno == ENOMEM ? ENOMEM : ENOEXEC;
}

static size_t find_build_id_in(Elf_Data *notes, const void **build_id)
{
    GElf_Nhdr note;
    for (size_t at = 0, owner, body; notes && (at = gelf_getnote(notes, at, &note, &owner, &body));) {
        const char *bytes = notes->d_buf;
        if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == sizeof ELF_NOTE_GNU &&
            memcmp(bytes + owner, ELF_NOTE_GNU, sizeof ELF_NOTE_GNU) == 0) {
            *build_id = bytes + body;
            return note.n_descsz;
        }
    }
    return 0;
}

/* Returns its size, or 0. libdw's own function for this would bring libdwfl, and with it dlopen, into static links. */
static size_t find_build_id(Elf *elf, const void **build_id)
{
    size_t size = 0;
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; !size && (section = elf_nextscn(elf, section));)
        if (gelf_getshdr(section, &header) && header.sh_type == SHT_NOTE)
            size = find_build_id_in(elf_getdata(section, NULL), build_id);
    GElf_Phdr segment;
    for (int index = 0; !size && !elf_nextscn(elf, NULL) && gelf_getphdr(elf, index, &segment); index++)
        if (segment.p_type == PT_NOTE)
            size = find_build_id_in(elf_getdata_rawchunk(elf, (int64_t)segment.p_offset, segment.p_filesz,
                                                         segment.p_align == 8 ? ELF_T_NHDR8 : ELF_T_NHDR),
                                    build_id);
    return size;
}

static int read_identity(struct elf_file *file)
{
    if (!file->elf || elf_kind(file->elf) != ELF_K_ELF)
        return libelf_error();
    file->bytes = (const uint8_t *)elf_rawfile(file->elf, &file->size);
    if (!file->bytes)
        return libelf_error();
    const void *build_id = NULL;
    errno = 0;
    size_t size = find_build_id(file->elf, &build_id);
    if (size == 0)
        return errno == ENOMEM ? ENOMEM : 0;
    file->build_id_size = size < BUILD_ID_MAX ? size : BUILD_ID_MAX;
    memcpy(file->build_id, build_id, file->build_id_size);
    return 0;
}

static bool is_mapped(const struct elf_file *file)
{
    return file->path && file->bytes;
}

static int map_descriptor(int descriptor, void *argument)
{
    struct elf_file *file = argument;
    if (fstat(descriptor, &file->status) != 0)
        return errno;
    if (!S_ISREG(file->status.st_mode))
        return ENOEXEC;
    elf_version(EV_CURRENT);
    errno = 0;
    file->elf = elf_begin(descriptor, ELF_C_READ_MMAP, NULL);
    /* From here on libelf can't fall back on reading a copy, so the bytes are always a mapping. */
    if (file->elf)
        elf_cntl(file->elf, ELF_C_FDDONE);
    int error = read_identity(file);
    if (is_mapped(file))
        pages_adopt(file->bytes, file->size);
    return error;
}

int elf_file_open(struct elf_file *file, const char *path)
{
    file->path = strdup(path);
    /* O_NONBLOCK: a FIFO may have taken the file's place. */
    int error = file->path ? with_open_file(path, O_RDONLY | O_NONBLOCK, 0, map_descriptor, file) : ENOMEM;
    if (error)
        elf_file_close(file);
    return error;
}

int elf_file_from_memory(struct elf_file *file, const void *start, size_t size)
{
    elf_version(EV_CURRENT);
    errno = 0;
    file->elf = elf_memory((char *)start, size);
    int error = read_identity(file);
    if (error)
        elf_file_close(file);
    return error;
}

void elf_file_close(struct elf_file *file)
{
    if (is_mapped(file))
        pages_disown(file->bytes);
    elf_end(file->elf);
    free(file->path);
    *file = (struct elf_file){0};
}

void elf_file_drop_pages(const struct elf_file *file)
{
    int saved_errno = errno;
    if (is_mapped(file))
        madvise((void *)file->bytes, file->size, MADV_DONTNEED);
    errno = saved_errno;
}

/* Before Linux 5.14 the kernel can't tell, and the answer is yes. */
static bool can_read_last_page(const struct elf_file *file)
{
    uintptr_t page = (uintptr_t)(file->bytes + file->size - 1) & ~((uintptr_t)getpagesize() - 1);
    return madvise((void *)page, 1, MADV_POPULATE_READ) == 0 || errno != EFAULT;
}

bool elf_file_is_intact(const struct elf_file *file)
{
    if (!file->path)
        return true;
    const struct stat *then = &file->status;
    struct stat now;
    if (stat(file->path, &now) == 0 && now.st_dev == then->st_dev && now.st_ino == then->st_ino &&
        (now.st_size != then->st_size || now.st_mtim.tv_sec != then->st_mtim.tv_sec ||
         now.st_mtim.tv_nsec != then->st_mtim.tv_nsec))
        return false;
    /* The file may have another name by now, or its old time, so ask the mapping too. */
    const void *build_id = NULL;
    return can_read_last_page(file) &&
           (!file->build_id_size || (find_build_id(file->elf, &build_id) >= file->build_id_size &&
                                     memcmp(build_id, file->build_id, file->build_id_size) == 0));
}

bool elf_file_has_build_id(const struct elf_file *file, const void *build_id, size_t size)
{
    return file->build_id_size == size && memcmp(file->build_id, build_id, size) == 0;
}

const char *elf_file_section_name(const struct elf_file *file, const GElf_Shdr *header)
{
    size_t names;
    const char *name = elf_getshdrstrndx(file->elf, &names) == 0 ? elf_strptr(file->elf, names, header->sh_name) : NULL;
    return name ? name : "";
}

Elf_Scn *elf_file_section_named(const struct elf_file *file, const char *name, GElf_Shdr *header)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));)
        if (gelf_getshdr(section, header) && header->sh_type != SHT_NOBITS &&
            strcmp(elf_file_section_name(file, header), name) == 0)
            return section;
    return NULL;
}

Elf_Scn *elf_file_section_of_type(const struct elf_file *file, uint32_t type, GElf_Shdr *header)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));)
        if (gelf_getshdr(section, header) && header->sh_type == type)
            return section;
    return NULL;
}

const uint8_t *elf_file_bytes(const struct elf_file *file, uint64_t offset, uint64_t size)
{
    return offset <= file->size && size <= file->size - offset ? file->bytes + offset : NULL;
}
