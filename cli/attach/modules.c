#include "cli/attach/modules.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/text.h"
#include "cli/attach/module_files.h"
#include "symbols/debug_frames.h"
#include "symbols/file_search.h"
#include "unwind/debug_frame.h"
#include "unwind/mapping.h"

#define VDSO_NAME "linux-vdso.so.1"

/* A file that is written over in place may raise SIGBUS, or give another build's unwind data. */
static bool is_intact(struct module_set *set, struct foreign_module *module)
{
    struct binary *binary = module->binary;
    if (module->checked_in_round != set->round && !elf_file_is_intact(&binary->file)) {
        elf_file_close(&binary->file);
        binary->file_error = ERROR_OTHER_BUILD;
        module->was_written_over = true;
    }
    module->checked_in_round = set->round;
    return binary->file.elf != NULL;
}

static const uint8_t *bytes_in_file(const struct foreign_module *module, const struct elf_file *file, uint64_t address,
                                    size_t size, uint32_t unwanted_flags)
{
    for (const Elf64_Phdr *segment = module->segments; segment < module->segments + module->segment_count; segment++) {
        const uint64_t offset = address - segment->p_vaddr;
        if (offset < segment->p_filesz && size <= segment->p_filesz - offset)
            return segment->p_flags & unwanted_flags ? NULL : elf_file_bytes(file, segment->p_offset + offset, size);
    }
    return NULL;
}

const uint8_t *foreign_module_bytes(struct module_set *set, struct foreign_module *module, uint64_t address,
                                    size_t size, bool may_be_variable)
{
    return is_intact(set, module)
               ? bytes_in_file(module, &module->binary->file, address, size, may_be_variable ? 0 : PF_W)
               : NULL;
}

uint64_t foreign_module_bias(const struct foreign_module *module, const struct file_mapping *mapping)
{
    const uint64_t page_mask = (uint64_t)getpagesize() - 1;
    for (const Elf64_Phdr *segment = module->segments; segment < module->segments + module->segment_count; segment++)
        if (segment->p_flags & PF_X && mapping->offset >= (segment->p_offset & ~page_mask) &&
            mapping->offset < segment->p_offset + segment->p_filesz)
            return mapping->start - mapping->offset + segment->p_offset - segment->p_vaddr;
    return mapping->start - mapping->offset;
}

/* The file, by ELF address. Its program headers seem to lie at HEADERS_ADDRESS. */
struct file_memory {
    struct memory memory;
    const struct foreign_module *module;
    const struct elf_file *file;
    uint64_t headers_offset;
};
#define HEADERS_ADDRESS (UINT64_C(1) << 62)

static bool copy_from_file(struct memory *memory, uintptr_t address, void *to, size_t size)
{
    const struct file_memory *from = (const struct file_memory *)memory;
    const uint8_t *bytes = address >= HEADERS_ADDRESS
                               ? elf_file_bytes(from->file, address - HEADERS_ADDRESS + from->headers_offset, size)
                               : bytes_in_file(from->module, from->file, address, size, 0);
    if (bytes)
        memcpy(to, bytes, size);
    return bytes != NULL;
}

static void read_layout(struct foreign_module *module, const struct elf_file *file, struct layout *layout)
{
    GElf_Ehdr header;
    if (!file->elf || !gelf_getehdr(file->elf, &header) || header.e_ident[EI_CLASS] != ELFCLASS64)
        return;
    for (int i = 0; i < header.e_phnum && module->segment_count < LAYOUT_SEGMENTS; i++) {
        Elf64_Phdr *segment = &module->segments[module->segment_count];
        module->segment_count += gelf_getphdr(file->elf, i, segment) && segment->p_type == PT_LOAD;
    }
    struct file_memory memory = {{.copy = copy_from_file}, module, file, header.e_phoff};
    elf_headers_read_layout(&(struct elf_headers){&memory.memory, 0, HEADERS_ADDRESS, header.e_phnum}, layout);
    layout->entry = header.e_entry;
    GElf_Shdr section;
    if (!layout->eh_frame_hdr && elf_file_section_named(file, ".eh_frame", &section))
        layout->eh_frame_index = module->eh_frame_index =
            eh_frame_index_create(&(struct module_view){&memory.memory, layout, 0}, section.sh_addr, section.sh_size);
}

/* It is looked for now, while the process's mount namespace is there. Ours is searched when names are needed. */
static void find_debug_file(const struct module_set *set, struct binary *binary)
{
    const struct elf_file *file = &binary->file;
    if (!file->path || !starts_with(file->path, "/proc/") || debug_info_size(file))
        return;
    struct buffer folder = {0};
    buffer_printf(&folder, "%s" SYSTEM_DEBUG_FOLDER, set->root);
    if (search_by_build_id(buffer_text(&folder), file->build_id, file->build_id_size, &binary->debug_file) != 0)
        search_debug_file(binary->module, file->path, file, &binary->debug_file);
    buffer_free(&folder);
}

static void load_debug_frame(struct binary *binary, bool has_eh_frame)
{
    if (!debug_frame_is_usable(binary->module) || (has_eh_frame && path_is_packaged(binary->path)) ||
        debug_frames_install(binary->module, &binary->file))
        return;
    if (!binary->debug_file.elf && !debug_info_size(&binary->file))
        search_debug_file(binary->module, binary->path, &binary->file, &binary->debug_file);
    debug_frames_install(binary->module, &binary->debug_file);
}

static bool open_module(struct module_set *set, struct foreign_module *module, const struct module_source *source)
{
    struct elf_file file = {0};
    const int error = module_file_find(source, &file, &module->image);
    struct layout layout = {.is_vdso = source->path[0] != '/'};
    read_layout(module, &file, &layout);
    const struct file_mapping *mapping = source->mapping;
    const uint32_t number = file.elf ? module_add_foreign(&layout, file.build_id, file.build_id_size)
                                     : module_add_foreign(&layout, mapping->build_id, mapping->build_id_size);
    module->binary = number ? binary_from_file(number, source->path, &file) : NULL;
    elf_file_close(&file);
    if (!module->binary)
        return false;
    module->binary->file_error = error;
    find_debug_file(set, module->binary);
    load_debug_frame(module->binary, layout.eh_frame_hdr != 0);
    return true;
}

static void free_module(struct foreign_module *module)
{
    binary_close(module->binary);
    free(module->eh_frame_index);
    free(module->image);
    free(module);
}

static struct foreign_module *create_module(struct module_set *set, const struct file_mapping *mapping, pid_t tid)
{
    struct foreign_module *module = calloc(1, sizeof *module);
    const size_t length = strlen(mapping->path) - (ends_with(mapping->path, DELETED_MARK) ? strlen(DELETED_MARK) : 0);
    char *path = mapping->path[0] == '/' ? strndup(mapping->path, length) : strdup(VDSO_NAME);
    if (module && !(path && open_module(set, module, &(struct module_source){mapping, path, tid, set->root}))) {
        free_module(module);
        module = NULL;
    }
    free(path);
    return module;
}

/* NOLINTNEXTLINE(readability-function-size): uthash's macros */
struct foreign_module *module_set_find(struct module_set *set, const struct file_mapping *mapping, pid_t tid)
{
    struct module_key key;
    memset(&key, 0, sizeof key);
    key.device = mapping->device;
    key.inode = mapping->inode;
    memcpy(key.build_id, mapping->build_id, mapping->build_id_size);
    struct foreign_module *module;
    HASH_FIND(hh, set->by_key, &key, sizeof key, module);
    if (module && (is_intact(set, module) || !module->was_written_over))
        return module;
    if (module)
        HASH_DELETE(hh, set->by_key, module);
    if (!(module = create_module(set, mapping, tid)))
        return NULL;
    module->key = key;
    module->older = set->newest;
    set->newest = module;
    HASH_ADD(hh, set->by_key, key, sizeof key, module);
    return module;
}

struct binary **module_set_binaries(struct module_set *set)
{
    struct binary **binaries = calloc(MODULE_MARKER + 1, sizeof(struct binary *));
    set->round++;
    for (struct foreign_module *module = set->newest; binaries && module; module = module->older) {
        is_intact(set, module);
        if (!elf_file_is_intact(&module->binary->debug_file))
            elf_file_close(&module->binary->debug_file);
        binaries[module->binary->module] = module->binary;
    }
    return binaries;
}

void module_set_free(struct module_set *set)
{
    HASH_CLEAR(hh, set->by_key);
    for (struct foreign_module *module = set->newest, *older; module; module = older) {
        older = module->older;
        free_module(module);
    }
    set->newest = NULL;
}
