/*
 * The loader lists its namespaces for debuggers, and tells them of each change by calling an empty function. That
 * happens before a new library's constructors run. Wrapping dlmopen instead would lose its caller's run path.
 */
#include "interpose/namespaces.h"

#include <errno.h>
#include <stdatomic.h>

#include "base/dynamic_tables.h"
#include "base/loader.h"
#include "interpose/entry.h"
#include "runtime/sandbox.h"
#include "runtime/thread.h"

static const struct namespace_interposer *table;
static size_t table_size;
static const struct r_debug_extended *first_namespace;
static atomic_bool is_notified, was_missed;

/* False if the library doesn't define the first name. In our own namespace, its symbol leads out of the library. */
static bool interpose_in_library(const struct link_map *map)
{
    struct dl_phdr_info info;
    struct dynamic_tables tables;
    if (!loader_describe(map, &info) || !dynamic_read(&tables, &info) ||
        !dynamic_default_definition(&tables, table->name))
        return false;
    for (const struct namespace_interposer *each = table; each < table + table_size; each++) {
        const Elf64_Sym *symbol = dynamic_default_definition(&tables, each->name);
        void *function = symbol ? (void *)(info.dlpi_addr + symbol->st_value) : NULL;
        if (!function || !find_segment(&info, PT_LOAD, function))
            continue;
        if (!is_notified || ELF64_ST_TYPE(symbol->st_info) != STT_FUNC ||
            !entry_redirect(&info, function, each->replacement, NULL))
            was_missed = true;
    }
    return true;
}

static int interpose_in_namespaces(struct dl_phdr_info *info, size_t size, void *argument)
{
    (void)info, (void)size, (void)argument;
    const struct r_debug_extended *namespace = first_namespace;
    while (namespace && first_namespace->base.r_version >= 2 && (namespace = namespace->r_next)) {
        const struct link_map *map = namespace->base.r_state == RT_CONSISTENT ? namespace->base.r_map : NULL;
        while (map && !interpose_in_library(map))
            map = map->l_next;
    }
    return 1;
}

/* The compiler knew that the function was empty, and may not have aligned the stack for it. */
#ifdef __x86_64__
__attribute__((force_align_arg_pointer))
#endif
static void
on_loader_event(void)
{
    if (this_thread.profiler_depth || is_sandboxed())
        return;
    int saved_errno = errno;
    profiler_enter();
    loader_for_each(interpose_in_namespaces, NULL);
    profiler_leave();
    errno = saved_errno;
}

static int listen_to_loader(struct dl_phdr_info *info, size_t size, void *argument)
{
    (void)size, (void)argument;
    struct dynamic_tables tables;
    const Elf64_Sym *symbol = dynamic_read(&tables, info) ? dynamic_default_definition(&tables, "_r_debug") : NULL;
    const struct r_debug_extended *found = symbol ? dynamic_address(&tables, symbol) : NULL;
    /* The executable may have an outdated copy. */
    if (!found || !find_segment(info, PT_LOAD, (void *)found->base.r_brk))
        return 0;
    first_namespace = found;
    is_notified = entry_redirect(info, (void *)found->base.r_brk, (void *)on_loader_event, NULL);
    return 1;
}

void namespaces_interpose(const struct namespace_interposer *interposers, size_t count)
{
    if (table)
        return;
    table = interposers;
    table_size = count;
    loader_for_each(listen_to_loader, NULL);
    loader_for_each(interpose_in_namespaces, NULL);
}

bool namespaces_were_missed(void)
{
    if (!is_notified)
        loader_for_each(interpose_in_namespaces, NULL);
    return was_missed;
}
