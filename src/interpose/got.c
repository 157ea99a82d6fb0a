/* Swaps the words that the loader has filled with a function's address. */
#include <string.h>

#include "base/dynamic_tables.h"
#include "base/loader.h"
#include "interpose/installation.h"
#include "interpose/module_edit.h"
#include "runtime/waits.h"

#if defined(__x86_64__)
enum {
    JUMP_SLOT = R_X86_64_JUMP_SLOT,
    GLOBAL_DATA = R_X86_64_GLOB_DAT,
    ABSOLUTE = R_X86_64_64,
    COPY = R_X86_64_COPY
};
#elif defined(__aarch64__)
enum {
    JUMP_SLOT = R_AARCH64_JUMP_SLOT,
    GLOBAL_DATA = R_AARCH64_GLOB_DAT,
    ABSOLUTE = R_AARCH64_ABS64,
    COPY = R_AARCH64_COPY
};
#endif

static uint64_t bit_of(uintptr_t function)
{
    return UINT64_C(1) << (function / 16 % 64);
}

/*
 * An alias has the same address, so the name decides, where the word has one. AddressSanitizer takes some words for
 * the padding between variables. True if the word was swapped.
 */
__attribute__((no_sanitize_address)) static bool swap_word(struct installation *job, struct module_edit *edit,
                                                           uintptr_t address, const char *name)
{
    if (address % sizeof(uintptr_t) != 0)
        return false;
    uintptr_t *word = (uintptr_t *)address;
    uintptr_t bound = __atomic_load_n(word, __ATOMIC_RELAXED);
    if (!bound || !(job->real_bits & bit_of(bound)))
        return false;
    for (const struct interposer *interposer = job->interposers; interposer < job->interposers + job->count;
         interposer++) {
        if (bound == (uintptr_t)*interposer->real && (!name || strcmp(name, interposer->name) == 0)) {
            job->error = module_edit_swap(edit, word, bound, (uintptr_t)interposer->replacement);
            return !job->error;
        }
    }
    return false;
}

/*
 * With the tunable glibc.cpu.plt_rewrite, the loader turns PLT entries into direct jumps. This turns one back. The
 * linker marks its place with the addend.
 */
static void restore_plt_entry(struct installation *job, struct module_edit *edit, const Elf64_Rela *relocation)
{
#ifdef __x86_64__
    enum {
        ENTRY_ALIGNMENT = 8,
        JUMP = 0xe9,
        ABSOLUTE_JUMP = 0xd5,
        JUMP_THROUGH_GOT = 0x25ff,
        JUMP_THROUGH_GOT_SIZE = 6
    };
    uint64_t offset = (uint64_t)relocation->r_addend / ENTRY_ALIGNMENT * ENTRY_ALIGNMENT;
    uintptr_t *entry = (uintptr_t *)(edit->info->dlpi_addr + offset);
    uint32_t distance = (uint32_t)(relocation->r_offset - offset - JUMP_THROUGH_GOT_SIZE);
    if (offset && ((uint8_t)*entry == JUMP || (uint8_t)*entry == ABSOLUTE_JUMP))
        job->error = module_edit_swap(edit, entry, *entry, JUMP_THROUGH_GOT | (uintptr_t)distance << 16);
#else
    (void)job, (void)edit, (void)relocation;
#endif
}

static void swap_relocated(struct installation *job, const struct dynamic_tables *tables,
                           struct relocations relocations)
{
    struct module_edit edit = {.info = tables->info};
    for (size_t index = 0; index < relocations.count && !job->error; index++) {
        const Elf64_Rela *relocation = &relocations.first[index];
        const Elf64_Sym *symbol = &tables->symbols[ELF64_R_SYM(relocation->r_info)];
        uintptr_t address = tables->info->dlpi_addr + relocation->r_offset;
        uint64_t type = ELF64_R_TYPE(relocation->r_info);
        const char *name = tables->strings + symbol->st_name;
        if (type == JUMP_SLOT && swap_word(job, &edit, address, name))
            restore_plt_entry(job, &edit, relocation);
        if (type == GLOBAL_DATA || type == ABSOLUTE)
            swap_word(job, &edit, address, name);
        /* A library's variable that the executable has taken over, such as libxml2's pointer to free. */
        for (size_t at = 0; type == COPY && at + sizeof address <= symbol->st_size && !job->error; at += sizeof address)
            swap_word(job, &edit, address + at, NULL);
    }
    module_edit_finish(&edit);
}

static int swap_in_module(struct dl_phdr_info *info, size_t size, void *argument)
{
    (void)size;
    struct installation *job = argument;
    struct dynamic_tables tables;
    if (!dynamic_read(&tables, info))
        return 0;
    if (!dynamic_is_relocated(&tables)) {
        job->met_unrelocated = true;
        return 0;
    }
    swap_relocated(job, &tables, tables.data);
    swap_relocated(job, &tables, tables.calls);
    return job->error;
}

/* A module that is being relocated may have seen the old definition, and its pages are the loader's until it is done.
 */
void swap_everywhere(struct installation *job)
{
    for (size_t index = 0; index < job->count; index++)
        job->real_bits |= bit_of((uintptr_t)*job->interposers[index].real);
    for (uint64_t waited_ns = 0; waited_ns < WAIT_STUCK_NS; waited_ns += NAP_NS) {
        job->met_unrelocated = false;
        loader_for_each(swap_in_module, job);
        if (job->error || !job->met_unrelocated)
            return;
        nap();
    }
}
