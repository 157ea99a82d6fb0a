#include "cli/attach/address_space.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/array.h"
#include "base/text.h"
#include "unwind/mapping.h"

#define NOT_OPENED (-2)

static struct mapping find_mapping(struct memory *memory, uintptr_t address)
{
    const struct address_space *space = (const struct address_space *)memory;
    uint64_t start = 0, end = UINT64_MAX;
    for (size_t i = space->region_count; i-- > 0;) {
        const struct region *region = &space->regions[i];
        if (region->end <= address) {
            start = region->end > start ? region->end : start;
        } else if (region->start > address) {
            end = region->start < end ? region->start : end;
        } else if (region->module) {
            start = region->start > start ? region->start : start;
            end = region->end < end ? region->end : end;
            return (struct mapping){start, end - start,
                                    CODE_ID(region->module->binary->module, start - region->bias) - start};
        } else {
            break;
        }
    }
    return (struct mapping){0};
}

static bool copy_from_files(struct address_space *space, uintptr_t address, void *to, size_t size, bool may_be_variable)
{
    for (size_t i = space->region_count; i-- > 0;) {
        const struct region *region = &space->regions[i];
        if (!region->module && address >= region->start && address < region->end)
            return false;
        const uint8_t *bytes = region->module ? foreign_module_bytes(space->modules, region->module,
                                                                     address - region->bias, size, may_be_variable)
                                              : NULL;
        if (bytes)
            return memcpy(to, bytes, size);
    }
    return false;
}

/* Only generated code and the GOT need the process itself. Some linkers put unwind data in a writable segment. */
static bool copy(struct memory *memory, uintptr_t address, void *to, size_t size)
{
    struct address_space *space = (struct address_space *)memory;
    if (copy_from_files(space, address, to, size, false))
        return true;
    if (space->file == NOT_OPENED)
        space->file = open(proc_path(space->tid, "mem").text, O_RDONLY | O_CLOEXEC);
    return (space->file >= 0 && pread(space->file, to, size, (off_t)address) == (ssize_t)size) ||
           copy_from_files(space, address, to, size, true);
}

/* Mappings change only between walks. */
static bool refresh(struct memory *memory)
{
    (void)memory;
    return true;
}

void address_space_open(struct address_space *space, struct module_set *modules)
{
    *space = (struct address_space){.memory = {copy, refresh, find_mapping}, .modules = modules, .file = NOT_OPENED};
}

void address_space_close(struct address_space *space)
{
    if (space->file >= 0)
        close(space->file);
    free(space->regions);
}

bool address_space_copy(struct address_space *space, const struct address_space *parent)
{
    if (!ARRAY_RESERVE(space->regions, space->region_capacity, parent->region_count + 1))
        return false;
    for (; space->region_count < parent->region_count; space->region_count++)
        space->regions[space->region_count] = parent->regions[space->region_count];
    space->has_generated_code = parent->has_generated_code;
    return true;
}

static bool has_module(const char *path)
{
    static const char *const anonymous[] = {"//anon", "/dev/zero", "/anon_hugepage", "/SYSV"};
    return path[0] == '/' ? !starts_with_any(path, anonymous, ARRAY_LENGTH(anonymous)) : strcmp(path, "[vdso]") == 0;
}

/* The kernel reports no unmapping, so a region goes only when another covers it. */
bool address_space_map(struct address_space *space, const struct file_mapping *mapping, pid_t tid)
{
    struct region added = {.start = mapping->start, .end = mapping->end};
    if (has_module(mapping->path) && !(added.module = module_set_find(space->modules, mapping, tid)))
        return false;
    /* A JIT compiler may map its code from a file, to have a second view that it can write to. */
    if (added.module && !added.module->segment_count && starts_with(mapping->path, "/memfd:"))
        added.module = NULL;
    added.bias = added.module ? foreign_module_bias(added.module, mapping) : 0;
    space->has_generated_code |= !added.module && strcmp(mapping->path, "[vsyscall]") != 0;
    bool hides_module = false;
    size_t kept = 0;
    for (const struct region *region = space->regions; region < space->regions + space->region_count; region++) {
        if (region->start >= added.start && region->end <= added.end)
            continue;
        hides_module |= region->module && region->start < added.end && region->end > added.start;
        space->regions[kept++] = *region;
    }
    space->region_count = kept;
    if (!ARRAY_RESERVE(space->regions, space->region_capacity, kept + 1))
        return false;
    if (added.module || hides_module)
        space->regions[space->region_count++] = added;
    return true;
}

int address_space_read(struct address_space *space, pid_t tid)
{
    struct buffer maps = {0};
    int error = proc_read(tid, "maps", &maps);
    struct file_mapping mapping;
    for (char *rest = maps.data; !error && proc_next_mapping(&rest, &mapping);)
        if (mapping.is_code && !address_space_map(space, &mapping, tid))
            error = ENOMEM;
    buffer_free(&maps);
    return error;
}
