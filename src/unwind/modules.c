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
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "runtime/clock.h"
#include "runtime/race_checker.h"
#include "runtime/random.h"
#include "unwind/placement.h"

#define BUCKETS 256

struct record {
    struct record *next; /* in its bucket */
    uint64_t identity;
    uint32_t number;
    bool is_permanent;
    struct layout layout;
    struct code_module module;
    char names[2 * PATH_MAX]; /* the path, then the directory */
};

/* A module as the loader has it at this moment. */
struct sighting {
    struct elf_headers image;
    const struct link_map *map;
    uintptr_t start;
    uintptr_t name;
    uint64_t identity;
};

static _Atomic(struct record *) buckets[BUCKETS];
static _Atomic(struct record *) by_number[MODULE_MARKER];
static atomic_uint last_number;

_Alignas(64) struct permanent_placement permanent_placements[PERMANENT_PLACEMENTS];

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
    if (map == link_map_at((uintptr_t)permanent_placements) || map == link_map_at(getauxval(AT_PHDR)))
        return true;
    const struct link_map *earlier = link_map_at(getauxval(AT_BASE));
    while (earlier && earlier != map)
        earlier = earlier->l_prev;
    return earlier != NULL;
}

static void describe(struct record *record, const struct sighting *seen)
{
    struct code_module *module = &record->module;
    record->identity = seen->identity;
    record->is_permanent = is_permanent(seen->map);
    elf_headers_read_layout(&seen->image, &record->layout);
    module->build_id_size = elf_headers_read_build_id(&seen->image, module->build_id);
    module->load_bias = seen->image.bias;
    module->first_seen_unix_ns = clock_ns(CLOCK_REALTIME);
    module->path = record->names;
    hash_name(seen->image.memory, seen->name, record->names);

    char *directory = record->names + PATH_MAX;
    record->layout.is_vdso = seen->start == getauxval(AT_SYSINFO_EHDR);
    if (record->layout.is_vdso)
        module->vdso_image = (const void *)seen->start;
    else if (module->path[0] != '\0' && module->path[0] != '/' && syscall(SYS_getcwd, directory, PATH_MAX) > 0)
        module->directory = directory;
}

static struct record *create_record(const struct sighting *seen)
{
    if (last_number >= MODULE_MARKER - 1)
        return NULL;
    struct record *record = mmap(NULL, sizeof *record, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (record == MAP_FAILED)
        return NULL;
    record->number = ++last_number;
    if (record->number >= MODULE_MARKER) {
        munmap(record, sizeof *record);
        return NULL;
    }
    describe(record, seen);
    by_number[record->number] = record;
    return record;
}

static uint32_t find_number(const struct record *record, uint64_t identity)
{
    while (record && record->identity != identity)
        record = record->next;
    return record ? record->number : MODULE_NONE;
}

/* Threads that race to add one module agree on the winner's number. The loser's is never used. */
static uint32_t add_module(_Atomic(struct record *) *bucket, const struct sighting *seen)
{
    race_checker_look_away();
    struct record *record = create_record(seen);
    race_checker_look_back();
    if (!record)
        return MODULE_NONE;
    uint32_t winner = MODULE_NONE;
    while (winner == MODULE_NONE && !atomic_compare_exchange_weak(bucket, &record->next, record))
        winner = find_number(record->next, seen->identity);
    return winner != MODULE_NONE ? winner : record->number;
}

static uint32_t number_of(const struct sighting *seen)
{
    _Atomic(struct record *) *bucket = &buckets[seen->identity % BUCKETS];
    uint32_t number = find_number(*bucket, seen->identity);
    if (number == MODULE_NONE) {
        int saved_errno = errno;
        number = add_module(bucket, seen);
        errno = saved_errno;
    }
    return number;
}

static void remember_permanent(struct placement placement)
{
    for (size_t i = 0; i < PERMANENT_PLACEMENTS; i++) {
        uintptr_t start = 0;
        if (atomic_compare_exchange_strong(&permanent_placements[i].start, &start, placement.start)) {
            permanent_placements[i].to_code = placement.to_code;
            permanent_placements[i].size = placement.size;
            return;
        }
        if (start == placement.start)
            return;
    }
}

UNSANITIZED static bool sight(const struct dl_find_object *found, struct memory *memory, struct sighting *seen)
{
    struct link_map copy;
    const struct link_map *map = memory ? &copy : found->dlfo_link_map;
    if (memory && !memory_read(memory, (uintptr_t)found->dlfo_link_map, &copy, sizeof copy))
        return false;
    seen->map = found->dlfo_link_map;
    seen->start = (uintptr_t)found->dlfo_map_start;
    seen->name = (uintptr_t)map->l_name;
    uint64_t name_hash = hash_name(memory, seen->name, NULL);
    bool is_executable = name_hash == 0 && !map->l_prev;
    seen->image = is_executable ? elf_headers_of_executable(map->l_addr)
                                : elf_headers_of_library(memory, seen->start, map->l_addr);
    seen->identity = name_hash ^ elf_headers_fingerprint(&seen->image);
    return true;
}

struct placement placement_from_loader(uintptr_t address, struct memory *memory)
{
    struct dl_find_object found;
    struct sighting seen;
    if (_dl_find_object((void *)address, &found) != 0 || !sight(&found, memory, &seen))
        return (struct placement){0};
    uint32_t number = number_of(&seen);
    if (number == MODULE_NONE)
        return (struct placement){0};

    struct placement placement = {
        .start = seen.start,
        .size = (uintptr_t)found.dlfo_map_end - seen.start,
        .to_code = CODE_ID(number, 0) - seen.image.bias,
    };
    /* dlmopen can load a second copy of a permanent module, which is then known by the same number. */
    const struct record *record = by_number[number];
    if (record->is_permanent && record->module.load_bias == seen.image.bias)
        remember_permanent(placement);
    return placement;
}

code_id code_at(uintptr_t address)
{
    struct placement placement = placement_of(address, NULL);
    return placement.size > 0 ? address + placement.to_code : code_address(address);
}

static struct record *record_by_number(uint32_t number)
{
    return number < MODULE_MARKER ? by_number[number] : NULL;
}

const struct code_module *module_by_number(uint32_t number)
{
    struct record *record = record_by_number(number);
    return record ? &record->module : NULL;
}

const struct layout *module_layout(uint32_t number)
{
    struct record *record = record_by_number(number);
    return record ? &record->layout : NULL;
}

bool module_may_unload(uint32_t number)
{
    struct record *record = record_by_number(number);
    return !record || !record->is_permanent;
}
