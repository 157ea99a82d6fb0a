/*
 * Interposing has two halves. First the name's entry in the dynamic symbol table of the module that defines it is
 * pointed at the replacement, so that the loader itself binds every later reference to us: lazy calls, dlsym, and
 * libraries that are yet to be loaded. Then the GOT entries that were bound earlier are swapped.
 *
 * Only the first definition in search order changes. A preloaded library's wrapper that asks for RTLD_NEXT, whenever it
 * does, gets the untouched one behind it, and so can't be led back to itself.
 */
#include "interpose/interpose.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "base/dynamic_tables.h"
#include "base/error.h"
#include "base/loader.h"
#include "interpose/entry.h"
#include "interpose/installation.h"
#include "interpose/module_edit.h"

/* A static executable has no dynamic section. */
#pragma weak _DYNAMIC

#define MAX_TABLES 48
#define MAX_INTERPOSERS 64 /* in one table: they are the bits of a word */

static int inspect_module(struct dl_phdr_info *info, size_t size, void *argument)
{
    (void)size;
    struct installation *job = argument;
    struct dynamic_tables tables;
    if (!dynamic_read(&tables, info))
        return 0;
    for (size_t index = 0; info->dlpi_name[0] == '\0' && index < job->count && !job->own_definition; index++)
        if (!job->interposers[index].optional && dynamic_default_definition(&tables, job->interposers[index].name))
            job->own_definition = job->interposers[index].name;
    if (tables.dynamic != _DYNAMIC)
        return 0;
    job->unloadable_self = tables.is_permanent ? NULL : info->dlpi_name;
    return 1;
}

/* The static library may be part of a plugin. Looking dlopen up spares static programs the linker's warning. */
static void keep_loaded(const char *path)
{
    __typeof__(dlopen) *open_library = (__typeof__(dlopen) *)find_definition("dlopen").address;
    if (open_library)
        open_library(path, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
}

static prof_status install(const struct interposer *interposers, size_t count)
{
    struct installation job = {.interposers = interposers, .count = count};
    loader_for_each(inspect_module, &job);
    if (job.own_definition)
        return fail(PROF_ERR_UNAVAILABLE,
                    "The executable has its own %s, and calls it directly; link what defines it as a shared library",
                    job.own_definition);
    if (job.unloadable_self)
        keep_loaded(job.unloadable_self);
    redefine_everywhere(&job);
    if (job.defined && !job.error)
        swap_everywhere(&job);
    if (job.error)
        return fail_errno(PROF_ERR_UNAVAILABLE, job.error, "Calls to %s can't be redirected", interposers[0].name);
    for (size_t index = 0; index < count; index++)
        if (!interposers[index].optional && !(job.defined >> index & 1))
            return fail(PROF_ERR_UNAVAILABLE,
                        "No shared library defines %s, so calls to it can't be seen; link the program without -static",
                        interposers[index].name);
    return PROF_OK;
}

/* The lock holds its owner's pid, so a forked child sees that it is not its own, and takes it over. */
static _Atomic pid_t installer;

static void lock_installer(void)
{
    for (pid_t self = getpid(); atomic_exchange(&installer, self) == self;)
        nap();
}

static _Atomic(const struct interposer *) installed[MAX_TABLES];
static size_t installed_counts[MAX_TABLES];

/* Where the table is listed, or else the first free place. */
static size_t place_of(const struct interposer *interposers)
{
    size_t place = 0;
    while (place < MAX_TABLES - 1 && installed[place] && installed[place] != interposers)
        place++;
    return place;
}

prof_status interpose(const struct interposer *interposers, size_t count)
{
    if (installed[place_of(interposers)] == interposers)
        return PROF_OK;
    if (count > MAX_INTERPOSERS)
        return fail(PROF_ERR_INVALID, "A table holds at most %d interposers", MAX_INTERPOSERS);
    lock_installer();
    prof_status status = install(interposers, count);
    if (status == PROF_OK) {
        installed_counts[place_of(interposers)] = count;
        installed[place_of(interposers)] = interposers;
    }
    installer = 0;
    return status;
}

/* It is the same work with the two functions exchanged. Tables go in reverse, since one may wrap another's wrapper. */
void interpose_undo_all(void)
{
    static struct interposer reversed[MAX_INTERPOSERS];
    lock_installer();
    for (size_t place = MAX_TABLES; place-- > 0;) {
        struct installation job = {.interposers = reversed};
        for (size_t index = 0; index < installed_counts[place]; index++) {
            const struct interposer *forward = &installed[place][index];
            if (*forward->real)
                reversed[job.count++] =
                    (struct interposer){forward->name, *forward->real, (void **)&forward->replacement, true};
        }
        if (job.count > 0) {
            redefine_everywhere(&job);
            swap_everywhere(&job);
        }
    }
    installer = 0;
}

/* ---- Entries ---- */

struct entry_job {
    const struct interposer *interposer;
    void *function;
    bool failed;
};

static int redirect_in_module(struct dl_phdr_info *info, size_t size, void *argument)
{
    (void)size;
    struct entry_job *job = argument;
    if (!find_segment(info, PT_LOAD, job->function))
        return 0;
    job->failed = !entry_redirect(info, job->function, job->interposer->replacement, job->interposer->real);
    return 1;
}

/* The loader has stored addresses too. What it allocates, such as a thread's TLS, is kept for reuse, and is no leak. */
static int exempt_loader(struct dl_phdr_info *info, size_t size, void *argument)
{
    (void)size;
    const struct entry_job *job = argument;
    const Elf64_Phdr *relro = info->dlpi_addr == getauxval(AT_BASE) ? find_segment(info, PT_GNU_RELRO, NULL) : NULL;
    if (!relro)
        return 0;
    struct module_edit edit = {.info = info};
    uintptr_t *words = (uintptr_t *)((info->dlpi_addr + relro->p_vaddr) & -sizeof *words);
    for (size_t index = 0; index < relro->p_memsz / sizeof *words; index++)
        if (words[index] == (uintptr_t)job->function)
            module_edit_swap(&edit, &words[index], words[index], (uintptr_t)*job->interposer->real);
    module_edit_finish(&edit);
    return 1;
}

/* Once an entry is redirected, `real` is a trampoline, which lies in no module. */
bool interpose_entries(const struct interposer *interposers, size_t count)
{
    bool has_all = true;
    for (const struct interposer *interposer = interposers; interposer < interposers + count; interposer++) {
        struct entry_job job = {interposer, *interposer->real, false};
        if (job.function && loader_for_each(redirect_in_module, &job) && !job.failed)
            loader_for_each(exempt_loader, &job);
        has_all &= !job.failed || interposer->optional;
    }
    return has_all;
}
