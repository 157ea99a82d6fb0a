/*
 * A new namespace gets a second C library, which is unsafe to use: its heap is another, fork leaves its locks held, and
 * its thread-specific keys collide with the program's. So it is loaded first and alone, and each of its symbols is
 * pointed at what the program binds that name to. Whatever is loaded next shares the program's C library, allocator
 * and sanitizer, from its first constructor on.
 *
 * No lock is taken: a thread that waited for one might hold the loader's, as a plugin's constructor does.
 */
#include "imports/namespace.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

#include "base/array.h"
#include "base/dynamic_tables.h"
#include "base/error.h"
#include "base/fork.h"
#include "base/loader.h"
#include "interpose/interpose.h"
#include "interpose/module_edit.h"
#include "runtime/clock.h"
#include "runtime/descriptors.h"
#include "runtime/pages.h"
#include "runtime/thread.h"
#include "runtime/waits.h"

/* LeakSanitizer looks for pointers only in the program's namespace. */
__attribute__((weak, visibility("default"))) void __lsan_register_root_region(const void *start, size_t size);

/* The second C library, which heads the namespace. A handle is a link map. */
static _Atomic(struct link_map *) head;

/* ---- Forks. A child would inherit the loader's lists half changed. ---- */

static atomic_uint loads;

static void await_loads(void)
{
    for (uint64_t waited_ns = 0; loads && waited_ns < WAIT_STUCK_NS; waited_ns += NS_PER_MS)
        nap_ns(NS_PER_MS);
}

static void forget_loads(void)
{
    loads = 0;
}

/* ---- The second C library ---- */

/* An old version that is other code than today's has no one to interpose it. */
static uintptr_t program_binding(const struct dynamic_tables *libc, const char *name, Elf64_Half version)
{
    if (version & VERSION_HIDDEN) {
        const Elf64_Sym *newest = dynamic_default_definition(libc, name), *old = NULL;
        while ((old = dynamic_next_definition(libc, name, old)) && libc->versions[old - libc->symbols] != version)
            continue;
        if (old && (!newest || old->st_value != newest->st_value))
            return (uintptr_t)dynamic_address(libc, old);
    }
    return (uintptr_t)dlsym(RTLD_DEFAULT, name);
}

static int forward_symbol(const struct dynamic_tables *libc, const struct dynamic_tables *copy,
                          struct module_edit *edit, size_t index)
{
    Elf64_Sym *symbol = &copy->symbols[index];
    if (symbol->st_shndx == SHN_UNDEF || symbol->st_shndx == SHN_ABS || ELF64_ST_TYPE(symbol->st_info) == STT_TLS ||
        ELF64_ST_BIND(symbol->st_info) == STB_LOCAL)
        return 0;
    uintptr_t address = program_binding(libc, copy->strings + symbol->st_name, copy->versions[index]);
    int error = address ? module_edit_open(edit, &symbol->st_value) : 0;
    if (!address || error)
        return error;
    symbol->st_value = address - copy->info->dlpi_addr;
    if (ELF64_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC)
        symbol->st_info = (unsigned char)ELF64_ST_INFO(ELF64_ST_BIND(symbol->st_info), STT_FUNC);
    return 0;
}

/* Returns 0 or an errno value. */
static int forward_symbols(const struct link_map *copy_map, const struct link_map *libc_map)
{
    struct dl_phdr_info libc_info, copy_info;
    struct dynamic_tables libc, copy;
    if (!loader_describe(libc_map, &libc_info) || !dynamic_read(&libc, &libc_info) ||
        !loader_describe(copy_map, &copy_info) || !dynamic_read(&copy, &copy_info))
        return ENOEXEC;
    struct module_edit edit = {.info = &copy_info};
    int error = 0;
    for (size_t index = 0, count = dynamic_symbol_count(&copy); index < count && !error; index++)
        error = forward_symbol(&libc, &copy, &edit, index);
    module_edit_finish(&edit);
    return error;
}

/* ---- Loading ---- */

void namespace_adopt(const struct link_map *map)
{
    struct dl_find_object found;
    struct dl_phdr_info info;
    /* The loader is in every namespace, and its one copy is the program's. */
    if (_dl_find_object(map->l_ld, &found) != 0 || found.dlfo_link_map != map || !loader_describe(map, &info))
        return;
    if (!pages_adopt(found.dlfo_map_start, (size_t)((char *)found.dlfo_map_end - (char *)found.dlfo_map_start)))
        return;
    for (const Elf64_Phdr *segment = info.dlpi_phdr; segment < info.dlpi_phdr + info.dlpi_phnum; segment++)
        if (__lsan_register_root_region && segment->p_type == PT_LOAD && segment->p_flags & PF_W)
            __lsan_register_root_region((void *)(info.dlpi_addr + segment->p_vaddr), segment->p_memsz);
}

/* Naming dlmopen would make the linker warn of every static link. */
static struct link_map *load(Lmid_t namespace, const char *name)
{
    __typeof__(dlmopen) *open_in = (__typeof__(dlmopen) *)dlsym(RTLD_DEFAULT, "dlmopen");
    return open_in(namespace, name, RTLD_NOW);
}

static prof_status fail_to_load(const char *name)
{
    return fail(PROF_ERR_UNAVAILABLE, "The profiler needs %s, which can't be loaded: %s", name, dlerror());
}

static prof_status create(const struct link_map *libc)
{
    struct link_map *copy = load(LM_ID_NEWLM, libc->l_name);
    if (!copy)
        return fail_to_load("a namespace for its libraries");
    int error = forward_symbols(copy, libc);
    if (error || !atomic_compare_exchange_strong(&head, &(struct link_map *){NULL}, copy))
        dlclose(copy);
    else
        namespace_adopt(copy);
    return error ? fail_errno(PROF_ERR_UNAVAILABLE, error, "The profiler's libraries can't be linked to libc")
                 : PROF_OK;
}

/*
 * Programs bundle these, and may lead the loader to their own with LD_LIBRARY_PATH or a run path. The system's lie
 * beside libc, and once they are in the namespace, their sonames are taken.
 */
static void load_system_compressors(Lmid_t namespace, const struct link_map *libc)
{
    static const char *const sonames[] = {"libz.so.1", "liblzma.so.5", "libbz2.so.1", "libbz2.so.1.0", "libzstd.so.1"};
    int folder_length = (int)(basename(libc->l_name) - libc->l_name);
    for (size_t index = 0; index < ARRAY_LENGTH(sonames); index++) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%.*s%s", folder_length, libc->l_name, sonames[index]);
        if (!load(namespace, path))
            dlerror();
    }
}

static prof_status open_library(const char *soname, void **handle)
{
    static atomic_bool has_compressors;
    struct dl_find_object libc;
    if (_dl_find_object((void *)find_definition("gnu_get_libc_version").module, &libc) != 0)
        return fail(PROF_ERR_UNAVAILABLE, "The profiler needs %s, which a program linked with -static can't load",
                    soname);
    prof_status status = head ? PROF_OK : create(libc.dlfo_link_map);
    if (status != PROF_OK)
        return status;
    Lmid_t namespace;
    dlinfo(head, RTLD_DI_LMID, &namespace);
    if (!has_compressors)
        load_system_compressors(namespace, libc.dlfo_link_map);
    has_compressors = true;
    *handle = load(namespace, soname);
    return *handle ? PROF_OK : fail_to_load(soname);
}

/* It runs under the lock that keeps the loader's lists still. */
static int adopt_libraries(struct dl_phdr_info *info, size_t size, void *argument)
{
    (void)info, (void)size, (void)argument;
    for (const struct link_map *map = head; map; map = map->l_next)
        namespace_adopt(map);
    return 1;
}

struct opening {
    const char *soname;
    void **handle;
    prof_status status;
};

static void open_privately(void *argument)
{
    struct opening *opening = argument;
    opening->status = open_library(opening->soname, opening->handle);
}

prof_status namespace_open(const char *soname, void **handle)
{
    static const struct fork_handlers handlers = {.first = await_loads, .in_child = forget_loads};
    if (loader_is_stuck())
        return fail(PROF_ERR_UNAVAILABLE, "%s can't be loaded, because this process was forked during a load", soname);
    int saved_errno = errno;
    profiler_enter();
    fork_listen(&handlers);
    module_edit_end_batch();
    loads++;
    struct opening opening = {soname, handle, PROF_OK};
    in_private_table(open_privately, &opening);
    prof_status status = opening.status;
    loads--;
    if (status == PROF_OK)
        loader_for_each(adopt_libraries, NULL);
    profiler_leave();
    errno = saved_errno;
    return status;
}
