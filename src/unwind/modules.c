/*
 * Nothing tells us of a dlclose, and the next library may get the same addresses and even the same link_map. So a
 * module that can be unloaded is recognised afresh at each lookup, by a hash of its name and its build.
 */
#include "unwind/modules.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <link.h>
#include <stdatomic.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "runtime/clock.h"
#include "runtime/pages.h"
#include "runtime/race_checker.h"
#include "runtime/random.h"
#include "runtime/segmented_array.h"
#include "unwind/mapping.h"

#define BUCKETS 256

struct module_record {
    struct module_record *next; /* in its bucket */
    uint64_t identity;
    uint32_t number;
    bool is_permanent;
    struct layout layout;
    struct code_module module;
    char names[2 * PATH_MAX]; /* the path, then the directory */
};

/* A module as the loader has it at this moment. */
struct loaded_module {
    struct elf_headers elf;
    const struct link_map *map;
    uintptr_t start;
    uintptr_t name;
    uint64_t identity;
};

static _Atomic(struct module_record *) buckets[BUCKETS];
typedef _Atomic(struct module_record *) record_pointer;
static struct segmented_array by_number = SEGMENTED_ARRAY_OF(record_pointer);
static atomic_uint last_number;

_Alignas(64) struct permanent_mapping permanent_mappings[PERMANENT_MAPPINGS];

/* Also copies the name to `copy`, if that is not NULL. */
UNSANITIZED static uint64_t hash_name(struct memory *memory, uintptr_t name, char *copy)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < PATH_MAX - 1; i++) {
        char letter = 0;
        if (!memory)
            letter = ((const char *)name)[i];
        else if (!memory_read(memory, name + i, &letter, 1))
            break;
        if (letter == '\0')
            break;
        if (copy)
            copy[i] = letter;
        hash = (i % 8 == 0 ? mix_bits(hash) : hash << 8 | hash >> 56) ^ (uint8_t)letter;
    }
    return mix_bits(hash);
}

static const struct link_map *link_map_at(uintptr_t address)
{
    struct dl_find_object found;
    return _dl_find_object((void *)address, &found) == 0 ? found.dlfo_link_map : NULL;
}

/* dlopen appends to the loader's list, so all up to the loader's own entry came with the program, and stays. */
static bool is_permanent(const struct link_map *map)
{
    if (map == link_map_at((uintptr_t)permanent_mappings) || map == link_map_at(getauxval(AT_PHDR)))
        return true;
    const struct link_map *earlier = link_map_at(getauxval(AT_BASE));
    while (earlier && earlier != map)
        earlier = earlier->l_prev;
    return earlier != NULL;
}

static void describe(struct module_record *record, const struct loaded_module *loaded)
{
    struct code_module *module = &record->module;
    record->identity = loaded->identity;
    record->is_permanent = is_permanent(loaded->map);
    elf_headers_read_layout(&loaded->elf, &record->layout);
    module->build_id_size = elf_headers_read_build_id(&loaded->elf, module->build_id);
    module->load_bias = loaded->elf.bias;
    module->first_seen_unix_ns = clock_ns(CLOCK_REALTIME);
    module->path = record->names;
    hash_name(loaded->elf.memory, loaded->name, record->names);

    char *directory = record->names + PATH_MAX;
    record->layout.is_vdso = loaded->start == getauxval(AT_SYSINFO_EHDR);
    if (record->layout.is_vdso)
        module->vdso_image = (const void *)loaded->start;
    else if (module->path[0] != '\0' && module->path[0] != '/' && syscall(SYS_getcwd, directory, PATH_MAX) > 0)
        module->directory = directory;
}

static struct module_record *record_by_number(uint32_t number)
{
    record_pointer *listed = segmented_array_peek(&by_number, number);
    return listed ? *listed : NULL;
}

/* Storing it at `*place` publishes it. */
static struct module_record *allocate_record(record_pointer **place)
{
    if (last_number >= MODULE_MARKER - 1)
        return NULL;
    struct module_record *record = pages_map(sizeof *record);
    if (!record)
        return NULL;
    record->number = ++last_number;
    record_pointer *listed = record->number < MODULE_MARKER ? segmented_array_at(&by_number, record->number) : NULL;
    if (!listed) {
        pages_unmap(record, sizeof *record);
        return NULL;
    }
    *place = listed;
    return record;
}

static struct module_record *create_record(const struct loaded_module *loaded)
{
    record_pointer *place;
    struct module_record *record = allocate_record(&place);
    if (record) {
        describe(record, loaded);
        *place = record;
    }
    return record;
}

uint32_t module_add_foreign(const struct layout *layout, const uint8_t *build_id, size_t build_id_size)
{
    record_pointer *place;
    struct module_record *record = allocate_record(&place);
    if (!record)
        return MODULE_NONE;
    record->layout = *layout;
    record->module.path = record->names;
    record->module.build_id_size = build_id_size;
    copy_unsanitized(record->module.build_id, build_id, build_id_size);
    *place = record;
    return record->number;
}

static uint32_t find_number(const struct module_record *record, uint64_t identity)
{
    while (record && record->identity != identity)
        record = record->next;
    return record ? record->number : MODULE_NONE;
}

/* Threads that race to add one module agree on the winner's number. The loser's is never used. */
static uint32_t add_module(_Atomic(struct module_record *) *bucket, const struct loaded_module *loaded)
{
    race_checker_look_away();
    struct module_record *record = create_record(loaded);
    race_checker_look_back();
    if (!record)
        return MODULE_NONE;
    uint32_t winner = MODULE_NONE;
    while (winner == MODULE_NONE && !atomic_compare_exchange_weak(bucket, &record->next, record))
        winner = find_number(record->next, loaded->identity);
    return winner != MODULE_NONE ? winner : record->number;
}

static uint32_t number_of(const struct loaded_module *loaded)
{
    _Atomic(struct module_record *) *bucket = &buckets[loaded->identity % BUCKETS];
    uint32_t number = find_number(*bucket, loaded->identity);
    if (number == MODULE_NONE) {
        int saved_errno = errno;
        number = add_module(bucket, loaded);
        errno = saved_errno;
    }
    return number;
}

static void remember_permanent(struct mapping mapping)
{
    for (size_t i = 0; i < PERMANENT_MAPPINGS; i++) {
        uintptr_t start = 0;
        if (atomic_compare_exchange_strong(&permanent_mappings[i].start, &start, mapping.start)) {
            permanent_mappings[i].to_code = mapping.to_code;
            permanent_mappings[i].size = mapping.size;
            return;
        }
        if (start == mapping.start)
            return;
    }
}

UNSANITIZED static bool read_loaded_module(const struct dl_find_object *found, struct memory *memory,
                                           struct loaded_module *loaded)
{
    struct link_map copy;
    const struct link_map *map = memory ? &copy : found->dlfo_link_map;
    if (memory && !memory_read(memory, (uintptr_t)found->dlfo_link_map, &copy, sizeof copy))
        return false;
    loaded->map = found->dlfo_link_map;
    loaded->start = (uintptr_t)found->dlfo_map_start;
    loaded->name = (uintptr_t)map->l_name;
    uint64_t name_hash = hash_name(memory, loaded->name, NULL);
    bool is_executable = name_hash == 0 && !map->l_prev;
    loaded->elf = is_executable ? elf_headers_of_executable(map->l_addr)
                                : elf_headers_of_library(memory, loaded->start, map->l_addr);
    loaded->identity = name_hash ^ elf_headers_fingerprint(&loaded->elf);
    return true;
}

struct mapping mapping_from_loader(uintptr_t address, struct memory *memory)
{
    struct dl_find_object found;
    struct loaded_module loaded;
    if (_dl_find_object((void *)address, &found) != 0 || !read_loaded_module(&found, memory, &loaded))
        return (struct mapping){0};
    uint32_t number = number_of(&loaded);
    if (number == MODULE_NONE)
        return (struct mapping){0};

    struct mapping mapping = {
        .start = loaded.start,
        .size = (uintptr_t)found.dlfo_map_end - loaded.start,
        .to_code = CODE_ID(number, loaded.start - loaded.elf.bias) - loaded.start,
    };
    /* dlmopen can load a second copy of a permanent module, which is then known by the same number. */
    const struct module_record *record = record_by_number(number);
    if (record->is_permanent && record->module.load_bias == loaded.elf.bias)
        remember_permanent(mapping);
    return mapping;
}

code_id code_at(uintptr_t address)
{
    struct mapping mapping = mapping_of(address, NULL);
    return mapping.size > 0 ? address + mapping.to_code : CODE_ID(MODULE_NONE, address);
}

const struct code_module *module_by_number(uint32_t number)
{
    struct module_record *record = record_by_number(number);
    return record ? &record->module : NULL;
}

const struct layout *module_layout(uint32_t number)
{
    struct module_record *record = record_by_number(number);
    return record ? &record->layout : NULL;
}

void module_set_debug_frame(uint32_t number, const struct debug_frame *debug_frame)
{
    record_by_number(number)->layout.debug_frame = debug_frame;
}

bool module_may_unload(uint32_t number)
{
    struct module_record *record = record_by_number(number);
    return !record || !record->is_permanent;
}
