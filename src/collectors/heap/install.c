#include "collectors/heap/install.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/text.h"
#include "collectors/heap/hooks.h"
#include "collectors/heap/sampling.h"

#define OPERATOR_NEW "_Znwm"
#define OPERATOR_DELETE "_ZdlPv"

/* How many hooks one allocation passes through: each takes the block off the thread's countdown. */
static uint64_t hooks_passed(void *(*volatile allocate)(size_t), void (*release)(void *))
{
    enum {
        SIZE = 24,
        PLENTY = 1 << 20
    };
    release(allocate(SIZE)); /* whatever the allocator does once is done now */
    countdown.era = sampling_era;
    countdown.bytes_left = PLENTY;
    atomic_signal_fence(memory_order_seq_cst);
    void *block = allocate(SIZE);
    uint64_t taken = PLENTY - countdown.bytes_left;
    countdown.era = 0;
    release(block);
    return taken / (SIZE + 1);
}

/* The C++ runtime, if its new does not reach malloc, as when valgrind has taken it over. Else NULL. */
static const void *diverted_runtime(void)
{
    struct definition allocate = find_definition(OPERATOR_NEW), release = find_definition(OPERATOR_DELETE);
    const void *runtime = find_definition("_ZSt15get_new_handlerv").module;
    if (!runtime || allocate.module != runtime || release.module != runtime)
        return NULL;
    return hooks_passed((void *(*)(size_t))allocate.address, (void (*)(void *))release.address) ? NULL : runtime;
}

/* Not a program's own new, which either calls malloc or is a pool whose blocks are not the heap's. */
static prof_status install_extensions(void)
{
    static struct interposer chosen[EXTENSION_HOOKS];
    static size_t count;
    static bool has_chosen;
    if (!has_chosen) {
        const void *allocator = find_definition("malloc").module;
        if (allocator == find_definition("gnu_get_libc_version").module)
            allocator = diverted_runtime();
        for (size_t index = 0; allocator && index < EXTENSION_HOOKS; index++)
            if (find_definition(extension_hooks[index].name).module == allocator)
                chosen[count++] = extension_hooks[index];
        has_chosen = true;
    }
    return count ? interpose(chosen, count) : PROF_OK;
}

static bool has_entries, has_mimalloc;

/* A failure here leaves most allocations in sight, so it is only noted. */
static void install_entries(void)
{
    /* valgrind diverts the allocator's entries to its own, and a trampoline would lead round that. */
    if (has_entries || is_under_valgrind())
        return;
    has_entries = interpose_entries(standard_hooks, STANDARD_HOOKS);
    namespaces_interpose(namespace_hooks, NAMESPACE_HOOKS);
}

prof_status heap_hooks_install(uint64_t interval)
{
    prof_status status = interpose(standard_hooks, STANDARD_HOOKS);
    if (status == PROF_OK)
        status = install_extensions();
    has_mimalloc = has_mimalloc || find_definition("mi_malloc").address;
    if (status == PROF_OK && has_mimalloc)
        status = interpose(mimalloc_hooks, MIMALLOC_HOOKS);
    if (status != PROF_OK)
        return status;
    install_entries();
    uint64_t passed = hooks_passed(malloc, free);
    if (passed == 0)
        return fail(PROF_ERR_UNAVAILABLE, "Calls to malloc go to an allocator that can't be hooked, such as glibc's "
                                          "debugging one; run the program without it");
    if (passed > 1 && interval != SAMPLE_EVERYTHING)
        return fail(PROF_ERR_UNAVAILABLE, "This allocator's malloc calls another of its own functions, which sampling "
                                          "would count twice; set heap_interval=1");
    return PROF_OK;
}

static bool allocates_unseen_in_mimalloc(const char *name)
{
    for (size_t index = 0; has_mimalloc && index < MIMALLOC_HOOKS; index++)
        if (strcmp(name, mimalloc_hooks[index].name) == 0)
            return false;
    return starts_with(name, "mi_") && !strstr(name, "_size") &&
           (strstr(name, "alloc") || strstr(name, "memalign") || strstr(name, "new") || strstr(name, "dup"));
}

bool heap_hooks_note_unseen(struct raw_sink *sink)
{
    char name[64], text[256];
    bool uses_other_calls =
        find_definition("mi_malloc").address && find_import(allocates_unseen_in_mimalloc, name, sizeof name);
    if (uses_other_calls) {
        snprintf(text, sizeof text, "The program uses mimalloc's %s, whose allocations can't be seen.", name);
        sink->note_on(sink, NOTE_UNSEEN, text);
    }
    if (!has_entries)
        sink->note_on(sink, NOTE_UNSEEN,
                      "The allocator's code can't be changed here, as under valgrind or at a breakpoint, so calls "
                      "through an address of malloc that was stored before the first session are not counted.");
    bool missed_namespace = namespaces_were_missed();
    if (missed_namespace)
        sink->note_on(sink, NOTE_UNSEEN,
                      "The allocations of libraries that were loaded with dlmopen are missing, because their "
                      "allocator's code or the loader's can't be changed here.");
    /* Tests are run under valgrind as well as plainly, and their budgets must not all fail there. */
    return uses_other_calls || missed_namespace || (!has_entries && !is_under_valgrind());
}
