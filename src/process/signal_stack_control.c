#include <signal.h>
#include <string.h>
#include <sys/single_threaded.h>
#include <unistd.h>

#include "base/array.h"
#include "base/dynamic_tables.h"
#include "base/loader.h"
#include "process/signal_stack.h"
#include "process/thread_events.h"

/* Beyond the kernel's frame, until a handler has moved to our stack. A sanitizer's frames are among them. */
#define ENTRY_BYTES 4096

static void on_thread_met(void)
{
    if (thread_registry_is_open())
        signal_stack_provide();
}

void signal_stack_prepare(void)
{
    static const struct thread_listener listener = {.started = on_thread_met, .adopted = on_thread_met};
    if (signal_stack_least_kept == 0)
        signal_stack_least_kept = (size_t)sysconf(_SC_MINSIGSTKSZ) + ENTRY_BYTES;
    thread_part_reserve(&signal_stack_part, signal_stack_withdraw);
    interpose(signal_stack_interposers, ARRAY_LENGTH(signal_stack_interposers));
    thread_events_listen(&listener);
}

/* ---- Coroutines ---- */

static atomic_bool has_coroutines;

static bool refers_to(const struct dynamic_tables *tables, struct relocations relocations, const char *name)
{
    for (size_t index = 0; index < relocations.count; index++)
        if (strcmp(tables->strings + tables->symbols[ELF64_R_SYM(relocations.first[index].r_info)].st_name, name) == 0)
            return true;
    return false;
}

static bool imports(const struct dynamic_tables *tables, const char *name)
{
    return refers_to(tables, tables->calls, name) || refers_to(tables, tables->data, name);
}

static int find_coroutines(struct dl_phdr_info *info, size_t size, void *unused)
{
    (void)size, (void)unused;
    /* Boost.Context, libco in its two meanings, and libaco. Go and OCaml set alternate stacks for themselves. */
    static const char *const switches[] = {"jump_fcontext", "co_switch", "co_resume", "aco_resume"};
    struct dynamic_tables tables;
    /* OpenSSL, which most programs load, gives its jobs 32 KiB each. */
    if (!dynamic_read(&tables, info) || dynamic_default_definition(&tables, "ASYNC_start_job"))
        return 0;
    for (size_t index = 0; index < ARRAY_LENGTH(switches); index++)
        if (dynamic_default_definition(&tables, switches[index]))
            return 1;
    /* We call makecontext ourselves, and may be a part of the program's module. */
    bool is_ours = find_segment(info, PT_LOAD, (const void *)find_coroutines) != NULL;
    return !dynamic_default_definition(&tables, "swapcontext") &&
           (imports(&tables, "swapcontext") || (!is_ours && imports(&tables, "makecontext")));
}

static int count_loads(struct dl_phdr_info *info, size_t size, void *count)
{
    (void)size;
    *(unsigned long long *)count = info->dlpi_adds;
    return 1;
}

void signal_stack_look_for_coroutines(void)
{
    static unsigned long long loads_searched;
    unsigned long long loads = 0;
    if (has_coroutines || __libc_single_threaded)
        return;
    loader_for_each(count_loads, &loads);
    has_coroutines = loads != loads_searched && loader_for_each(find_coroutines, NULL) != 0;
    loads_searched = loads;
}

bool signal_stack_may_be_small(struct thread *thread)
{
    return has_coroutines && !signal_stack_is_provided(thread);
}
