/*
 * A patch has two halves. First the name's entry in the dynamic symbol table of the module that defines it is pointed
 * at the replacement, so that the loader itself binds every later reference to us: lazy calls, dlsym, and libraries
 * that are yet to be loaded. Then the slots that were bound earlier are swapped.
 *
 * Only the first definition in search order changes. An interposer that asks for RTLD_NEXT, whenever it does, gets the
 * untouched one behind it, and so can't be led back to itself.
 */
#include "collectors/patch/patch.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "base/array.h"
#include "base/error.h"
#include "collectors/patch/image.h"
#include "runtime/clock.h"

#if defined(__x86_64__)
enum { CALL_SLOT = R_X86_64_JUMP_SLOT, GOT_SLOT = R_X86_64_GLOB_DAT, DATA_SLOT = R_X86_64_64, COPY = R_X86_64_COPY };
#elif defined(__aarch64__)
enum {
    CALL_SLOT = R_AARCH64_JUMP_SLOT,
    GOT_SLOT = R_AARCH64_GLOB_DAT,
    DATA_SLOT = R_AARCH64_ABS64,
    COPY = R_AARCH64_COPY
};
#endif

/* A static executable has no dynamic section. */
#pragma weak _DYNAMIC

#define MAX_TABLES 32
#define MAX_PATCHES 64 /* in one table: they are the bits of a word */
#define NAP_NS (100 * NS_PER_US)
#define RELOCATION_PATIENCE_NS (2 * NS_PER_S)

struct installation {
    const struct patch *patches;
    size_t count;
    uint64_t defined;
    bool met_unrelocated;
    const char *unloadable_self; /* the path of the library that holds this code, if dlclose could unmap it */
    const char *own_definition;  /* a name that the executable defines */
    int error;
};

static void nap(void)
{
    struct timespec time = timespec_of(NAP_NS);
    nanosleep(&time, NULL);
}

/* ---- Indirect functions. The loader calls such a symbol to learn the address, so it must point at a resolver. ---- */

static void *resolved[16];
static size_t resolved_count;

/* clang-format off */
#define EACH_RESOLVER(X) X(0) X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8) X(9) X(10) X(11) X(12) X(13) X(14) X(15)
#define DEFINE_RESOLVER(index) static void *resolver_##index(void) { return resolved[index]; }
#define LIST_RESOLVER(index) resolver_##index,
EACH_RESOLVER(DEFINE_RESOLVER)
static void *(*const resolvers[ARRAY_LENGTH(resolved)])(void) = {EACH_RESOLVER(LIST_RESOLVER)};
/* clang-format on */

static bool is_indirect(const Elf64_Sym *symbol)
{
    return ELF64_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC;
}

static void *address_of(const struct image *image, const Elf64_Sym *symbol)
{
    void *address = (void *)(image->info->dlpi_addr + symbol->st_value);
    return is_indirect(symbol) ? ((void *(*)(unsigned long, void *))address)(getauxval(AT_HWCAP), NULL) : address;
}

/* NULL when the resolvers have run out. */
static void *resolver_for(void *function)
{
    if (resolved_count == ARRAY_LENGTH(resolved))
        return NULL;
    resolved[resolved_count] = function;
    return (void *)resolvers[resolved_count++];
}

/* ---- Definitions ---- */

/* Versions that are the same code change together. One that is other code may behave otherwise, and is left alone. */
static int redefine(struct image *image, const Elf64_Sym *definition, const struct patch *patch)
{
    void *real = address_of(image, definition);
    if (!*patch->real)
        __atomic_store_n(patch->real, real, __ATOMIC_SEQ_CST);
    if (real != *patch->real)
        return 0;
    void *target = is_indirect(definition) ? resolver_for(patch->replacement) : patch->replacement;
    if (!target)
        return ENOSPC;
    uintptr_t old_value = definition->st_value;
    int error = 0;
    for (Elf64_Sym *version = NULL; !error && (version = image_next_definition(image, patch->name, version));)
        error = image_swap(image, &version->st_value, old_value, (uintptr_t)target - image->info->dlpi_addr);
    return error;
}

/* Modules come in the order of loading, which up to libc is the order of search. */
static int redefine_in_module(struct dl_phdr_info *info, size_t size, void *argument)
{
    (void)size;
    struct installation *job = argument;
    struct image image;
    if (!image_read(&image, info) || !image_is_relocated(&image))
        return 0;
    for (size_t index = 0; index < job->count && !job->error; index++) {
        const struct patch *patch = &job->patches[index];
        const Elf64_Sym *definition = job->defined >> index & 1 ? NULL : image_default_definition(&image, patch->name);
        if (definition) {
            job->defined |= UINT64_C(1) << index;
            job->error = redefine(&image, definition, patch);
        }
    }
    image_seal(&image);
    return job->error || (size_t)__builtin_popcountll(job->defined) == job->count;
}

/* ---- Slots ---- */

/* An alias has the same address, so the name decides, where the slot has one. */
static void swap_slot(struct installation *job, struct image *image, uintptr_t address, const Elf64_Sym *symbol)
{
    if (address % sizeof(uintptr_t) != 0)
        return;
    uintptr_t *slot = (uintptr_t *)address;
    uintptr_t bound = __atomic_load_n(slot, __ATOMIC_RELAXED);
    for (const struct patch *patch = job->patches; bound && patch < job->patches + job->count; patch++) {
        if (bound == (uintptr_t)*patch->real &&
            (!symbol || strcmp(image->strings + symbol->st_name, patch->name) == 0)) {
            job->error = image_swap(image, slot, bound, (uintptr_t)patch->replacement);
            return;
        }
    }
}

static void swap_slots(struct installation *job, struct image *image, struct relocations relocations)
{
    for (size_t index = 0; index < relocations.count && !job->error; index++) {
        const Elf64_Rela *relocation = &relocations.first[index];
        const Elf64_Sym *symbol = &image->symbols[ELF64_R_SYM(relocation->r_info)];
        uintptr_t address = image->info->dlpi_addr + relocation->r_offset;
        uint64_t type = ELF64_R_TYPE(relocation->r_info);
        if (type == CALL_SLOT || type == GOT_SLOT || type == DATA_SLOT)
            swap_slot(job, image, address, symbol);
        /* A library's variable that the executable has taken over, such as libxml2's pointer to free. */
        for (size_t at = 0; type == COPY && at + sizeof address <= symbol->st_size && !job->error; at += sizeof address)
            swap_slot(job, image, address + at, NULL);
    }
}

static int swap_in_module(struct dl_phdr_info *info, size_t size, void *argument)
{
    (void)size;
    struct installation *job = argument;
    struct image image;
    if (!image_read(&image, info))
        return 0;
    if (!image_is_relocated(&image)) {
        job->met_unrelocated = true;
        return 0;
    }
    swap_slots(job, &image, image.data);
    swap_slots(job, &image, image.calls);
    image_seal(&image);
    return job->error;
}

/* A module that is being relocated may have seen the old definition, and its pages are the loader's until it is done. */
static void swap_everywhere(struct installation *job)
{
    for (uint64_t waited_ns = 0; waited_ns < RELOCATION_PATIENCE_NS; waited_ns += NAP_NS) {
        job->met_unrelocated = false;
        dl_iterate_phdr(swap_in_module, job);
        if (job->error || !job->met_unrelocated)
            return;
        nap();
    }
}

/* ---- Installing ---- */

static int inspect_module(struct dl_phdr_info *info, size_t size, void *argument)
{
    (void)size;
    struct installation *job = argument;
    struct image image;
    if (!image_read(&image, info))
        return 0;
    for (size_t index = 0; info->dlpi_name[0] == '\0' && index < job->count && !job->own_definition; index++)
        if (!job->patches[index].optional && image_default_definition(&image, job->patches[index].name))
            job->own_definition = job->patches[index].name;
    if (image.dynamic != _DYNAMIC)
        return 0;
    job->unloadable_self = image.is_permanent ? NULL : info->dlpi_name;
    return 1;
}

/* The static library may be part of a plugin. Looking dlopen up spares static programs the linker's warning. */
static void keep_loaded(const char *path)
{
    __typeof__(dlopen) *open_library = (__typeof__(dlopen) *)patch_find("dlopen").address;
    if (open_library)
        open_library(path, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
}

static prof_status install(const struct patch *patches, size_t count)
{
    struct installation job = {.patches = patches, .count = count};
    dl_iterate_phdr(inspect_module, &job);
    if (job.own_definition)
        return fail(PROF_ERR_UNAVAILABLE,
                    "The executable has its own %s, and calls it directly; link what defines it as a shared library",
                    job.own_definition);
    if (job.unloadable_self)
        keep_loaded(job.unloadable_self);
    dl_iterate_phdr(redefine_in_module, &job);
    if (job.defined && !job.error)
        swap_everywhere(&job);
    if (job.error)
        return fail_errno(PROF_ERR_UNAVAILABLE, job.error, "Calls to %s can't be redirected", patches[0].name);
    for (size_t index = 0; index < count; index++)
        if (!patches[index].optional && !(job.defined >> index & 1))
            return fail(PROF_ERR_UNAVAILABLE,
                        "No shared library defines %s, so calls to it can't be seen; link the program without -static",
                        patches[index].name);
    return PROF_OK;
}

/* The lock holds its owner's pid, so a forked child sees that it is not its own, and takes it over. */
static _Atomic pid_t installer;

static void lock_installer(void)
{
    for (pid_t self = getpid(); atomic_exchange(&installer, self) == self;)
        nap();
}

static _Atomic(const struct patch *) installed[MAX_TABLES];

/* Where the table is listed, or else the first free place. */
static size_t place_of(const struct patch *patches)
{
    size_t place = 0;
    while (place < MAX_TABLES - 1 && installed[place] && installed[place] != patches)
        place++;
    return place;
}

prof_status patch_install(const struct patch *patches, size_t count)
{
    if (installed[place_of(patches)] == patches)
        return PROF_OK;
    if (count > MAX_PATCHES)
        return fail(PROF_ERR_INVALID, "A table holds at most %d patches", MAX_PATCHES);
    lock_installer();
    prof_status status = install(patches, count);
    if (status == PROF_OK)
        installed[place_of(patches)] = patches;
    installer = 0;
    return status;
}

struct search {
    const char *name;
    struct definition found;
};

static int search_module(struct dl_phdr_info *info, size_t size, void *argument)
{
    (void)size;
    struct search *search = argument;
    struct image image;
    if (!image_read(&image, info) || !image_is_relocated(&image))
        return 0;
    const Elf64_Sym *symbol = image_default_definition(&image, search->name);
    if (symbol)
        search->found = (struct definition){address_of(&image, symbol), image.dynamic};
    return symbol != NULL;
}

struct definition patch_find(const char *name)
{
    struct search search = {.name = name};
    dl_iterate_phdr(search_module, &search);
    return search.found;
}
