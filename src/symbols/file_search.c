#include "symbols/file_search.h"

#include <elfutils/libdwelf.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>
#include <zlib.h>

#include "base/text.h"
#include "runtime/clock.h"
#include "symbols/loaded.h"
#include "symbols/names.h"
#include "unwind/memory.h"

#define EXECUTABLE_LINK "/proc/thread-self/exe" /* /proc/self/exe is gone once the main thread has ended */
#define DELETED_MARK " (deleted)"

/* Tries one path after another, until one holds the wanted file. */
struct file_search {
    struct elf_file *file;
    const void *build_id;
    size_t build_id_size;
    const GElf_Word *checksum; /* a debug link's, which stands in for a build id */
    uint32_t module;           /* whose loaded segments stand in for both */
    int error;                 /* the most telling so far */
};

struct comparison {
    const struct elf_file *file;
    bool equal;
};

void append_hex(struct buffer *out, const void *bytes, size_t size)
{
    for (const uint8_t *byte = bytes; size--; byte++)
        buffer_printf(out, "%02x", *byte);
}

/* Not memcmp: in a program built with AddressSanitizer, that ends the program at the padding between its constants. */
UNSANITIZED static bool is_same_in_memory(const uint8_t *bytes, const volatile uint8_t *memory, size_t size)
{
    size_t same = 0;
    while (same < size && bytes[same] == memory[same])
        same++;
    return same == size;
}

/* Code may hold breakpoints, and data is relocated. The other segments are in memory as they are in the file. */
static void compare_with_memory(const struct dl_phdr_info *object, void *argument)
{
    struct comparison *comparison = argument;
    comparison->equal = true;
    for (int i = 0; i < object->dlpi_phnum && comparison->equal; i++) {
        const ElfW(Phdr) *loaded = &object->dlpi_phdr[i];
        GElf_Phdr stored;
        comparison->equal = gelf_getphdr(comparison->file->elf, i, &stored) && stored.p_vaddr == loaded->p_vaddr &&
                            stored.p_memsz == loaded->p_memsz;
        bool is_constant = loaded->p_type == PT_GNU_EH_FRAME || (loaded->p_type == PT_LOAD && loaded->p_flags == PF_R);
        if (comparison->equal && is_constant && loaded->p_offset) { /* strip rewrites the ELF header, at offset 0 */
            const uint8_t *bytes = elf_file_bytes(comparison->file, stored.p_offset, loaded->p_filesz);
            const void *memory = (const void *)(object->dlpi_addr + loaded->p_vaddr);
            comparison->equal = bytes && is_same_in_memory(bytes, memory, loaded->p_filesz);
        }
    }
}

/* For a module without a build id. Once it is unloaded, only the time of the file's last change can tell. */
static bool is_file_of_module(const struct elf_file *file, uint32_t module)
{
    struct comparison comparison = {.file = file};
    if (loaded_visit(module, compare_with_memory, &comparison))
        return comparison.equal;
    return timespec_ns(file->status.st_ctim) <= module_by_number(module)->first_seen_unix_ns;
}

static bool is_wanted(const struct file_search *search)
{
    const struct elf_file *file = search->file;
    if (search->checksum && !(search->build_id_size && file->build_id_size))
        return crc32_z(0, file->bytes, file->size) == *search->checksum;
    return elf_file_has_build_id(file, search->build_id, search->build_id_size) &&
           (search->build_id_size || is_file_of_module(file, search->module));
}

static void remember_error(struct file_search *search, int error)
{
    if (!search->error || search->error == ENOENT || error_is_passing(error))
        search->error = error;
}

PRINTF_LIKE(2) static bool try_path(struct file_search *search, const char *format, ...)
{
    struct buffer path = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&path, format, arguments);
    va_end(arguments);
    int error = path.failed ? ENOMEM : elf_file_open(search->file, buffer_text(&path));
    buffer_free(&path);
    if (!error && is_wanted(search))
        return true;
    elf_file_close(search->file);
    remember_error(search, error ? error : ERROR_OTHER_BUILD);
    return false;
}

static bool try_build_id(struct file_search *search, const char *folder)
{
    if (search->build_id_size < 2)
        return false;
    struct buffer hex = {0};
    append_hex(&hex, search->build_id, search->build_id_size);
    if (hex.failed)
        remember_error(search, ENOMEM);
    bool found = !hex.failed && try_path(search, "%s/.build-id/%.2s/%s.debug", folder, hex.data, hex.data + 2);
    buffer_free(&hex);
    return found;
}

/* Takes off the mark that the kernel adds to the path of a deleted or replaced file. */
static bool drop_deleted_mark(struct buffer *path)
{
    if (!ends_with(buffer_text(path), DELETED_MARK))
        return false;
    buffer_truncate(path, path->size - strlen(DELETED_MARK));
    return true;
}

/* Fails for a program that was started through the loader: the link then leads to the loader. */
static bool try_executable_link(struct file_search *search, struct buffer *path)
{
    if (!try_path(search, EXECUTABLE_LINK)) {
        search->error = search->error == ERROR_OTHER_BUILD ? ENOENT : search->error;
        return false;
    }
    char *target = buffer_reserve(path, PATH_MAX);
    ssize_t length = target ? readlink(EXECUTABLE_LINK, target, PATH_MAX) : -1;
    if (length > 0)
        buffer_commit(path, (size_t)length);
    drop_deleted_mark(path);
    return true;
}

static bool try_known_paths(struct file_search *search, const char *folder, const char *given, struct buffer *path)
{
    if (*given == '/' && search->build_id_size && try_path(search, "%s", given))
        return true;
    int error = loaded_path(search->module, path);
    bool is_deleted = drop_deleted_mark(path);
    if (error || is_deleted)
        remember_error(search, error ? error : ERROR_OTHER_BUILD);
    if (is_deleted && !search->build_id_size)
        return false; /* nothing could tell the file now at that path from the one that ran */
    if (!error && try_path(search, "%s", buffer_text(path)))
        return true;
    if (*given == '/')
        return try_path(search, "%s", given);
    /* chdir leaves this variable alone, so it may name the folder from before the module was first seen. */
    const char *first_folder = secure_getenv("PWD");
    return try_path(search, "%s/%s", folder ? folder : ".", given) ||
           (first_folder && try_path(search, "%s/%s", first_folder, given));
}

int search_module_file(uint32_t module, struct elf_file *file, struct buffer *path)
{
    const struct code_module *record = module_by_number(module);
    const char *given = record->path;
    if (record->vdso_image) {
        buffer_append_text(path, *given ? given : "linux-vdso.so.1");
        const ElfW(Ehdr) *header = record->vdso_image;
        return elf_file_from_memory(file, header, header->e_shoff + (size_t)header->e_shnum * header->e_shentsize);
    }
    struct file_search search = {file, record->build_id, record->build_id_size, .module = module};
    bool found = false;
    if (!*given) {
        found = try_executable_link(&search, path);
        given = getauxval(AT_EXECFN) ? (const char *)getauxval(AT_EXECFN) : program_invocation_name;
    }
    found = found || try_known_paths(&search, record->directory, given, path);
    if (!path->size)
        buffer_append_text(path, found && *given != '/' && *record->path ? file->path : given);
    return found ? 0 : search.error ? search.error : ENOENT;
}

static bool try_debug_link(struct file_search *search, const char *path, const char *link)
{
    int folder = (int)(path_file_name(path) - path);
    return (strcmp(link, path + folder) != 0 && try_path(search, "%.*s%s", folder, path, link)) ||
           try_path(search, "%.*s.debug/%s", folder, path, link) ||
           try_path(search, SYSTEM_DEBUG_FOLDER "/%.*s%s", folder, path, link);
}

/* A link is relative to the file itself, which `path` may reach through a symbolic link. */
static bool try_beside(struct file_search *search, const char *path, const char *link)
{
    if (try_debug_link(search, path, link))
        return true;
    char *real = realpath(path, NULL);
    if (!real)
        remember_error(search, errno);
    bool found = real && strcmp(real, path) != 0 && try_debug_link(search, real, link);
    free(real);
    return found;
}

int search_debug_file(uint32_t module, const char *path, const struct elf_file *file, struct elf_file *debug_file)
{
    const struct code_module *record = module_by_number(module);
    struct file_search search = {debug_file, record->build_id, record->build_id_size, .error = ENOENT};
    if (try_build_id(&search, SYSTEM_DEBUG_FOLDER))
        return 0;
    GElf_Word checksum;
    const char *link = file->elf ? dwelf_elf_gnu_debuglink(file->elf, &checksum) : NULL;
    search.checksum = &checksum;
    return link && try_beside(&search, path, link) ? 0 : search.error;
}

int search_by_build_id(const char *folder, const void *build_id, size_t size, struct elf_file *file)
{
    struct file_search search = {file, build_id, size, .error = ENOENT};
    return try_build_id(&search, folder) ? 0 : search.error;
}

int search_shared_debug_file(const struct elf_file *owner, const char *link, const void *build_id, size_t size,
                             struct elf_file *shared)
{
    struct file_search search = {shared, build_id, size, .error = ENOENT};
    bool found = *link == '/' ? try_path(&search, "%s", link) : owner->path && try_beside(&search, owner->path, link);
    return found || try_build_id(&search, SYSTEM_DEBUG_FOLDER) ? 0 : search.error;
}
