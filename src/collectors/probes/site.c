#include "collectors/probes/site.h"

#include <string.h>

#include "base/dynamic_tables.h"
#include "collectors/probes/plan.h"
#include "interpose/module_edit.h"

/* Valgrind would go on running what it had translated. */
#if __has_include(<valgrind/valgrind.h>)
#include <valgrind/valgrind.h>
#else
#define VALGRIND_DISCARD_TRANSLATIONS(start, size)
#endif

#define MOST_SITES (1u << (31 - SITE_NUMBER_SHIFT))
#define BUCKETS 4093
#define WORD sizeof(uintptr_t)

extern __attribute__((weak, visibility("hidden"))) const char __start_prof_overhead[], __stop_prof_overhead[];

static uint32_t site_count = 1;
static _Atomic(struct site *) buckets[BUCKETS];

bool module_holds(const struct dl_phdr_info *module, uintptr_t address, size_t size, unsigned flags)
{
    const Elf64_Phdr *segment = find_segment(module, PT_LOAD, (const void *)address);
    return segment && (segment->p_flags & (flags | PF_R)) == (flags | PF_R) &&
           address + size <= module->dlpi_addr + segment->p_vaddr + segment->p_memsz;
}

static bool holds(const struct site *site, const uint8_t *bytes)
{
    return memcmp((const void *)site->address, bytes, site->size) == 0;
}

static const char *conflict_at(uintptr_t function)
{
    if (function >= (uintptr_t)__start_prof_overhead && function < (uintptr_t)__stop_prof_overhead)
        return "it is part of the profiler";
    for (const struct trampoline *each = trampolines; each; each = each->older)
        if (each->function == function)
            return "the heap collector has redirected it";
    return NULL;
}

const struct site *site_at(uintptr_t function, code_id entry)
{
    const struct site *site = buckets[function % BUCKETS];
    while (site && (site->function != function || site->entry != entry))
        site = site->next_in_bucket;
    return site;
}

/* A library that is loaded again at its old address gets its old sites. */
static struct site *find(uintptr_t function, code_id entry)
{
    for (struct site *site = buckets[function % BUCKETS]; site; site = site->next_in_bucket)
        if (site->function == function && site->entry == entry &&
            (holds(site, site->without_probe) || holds(site, site->with_probe)))
            return site;
    return NULL;
}

const char *site_prepare(const struct function_code *code, code_id entry, struct site **site)
{
    uintptr_t function = code->module->dlpi_addr + code->target->address;
    const char *refusal = conflict_at(function);
    if (refusal || (*site = find(function, entry)))
        return refusal;
    if (!module_holds(code->module, function, code->target->size, PF_X))
        return "its symbol is not in the module's code";
    struct site *made = site_count < MOST_SITES ? segmented_array_at(&sites, site_count) : NULL;
    if (!made)
        return "memory ran out";
    *made = (struct site){
        .word = site_count << SITE_NUMBER_SHIFT, .entry = entry, .function = function, .family = code->target->family};
    if ((refusal = plan_site(code, made)))
        return refusal;
    site_count++;
    trampoline_add_probe(&made->stub);
    made->next_in_bucket = buckets[function % BUCKETS];
    buckets[function % BUCKETS] = *site = made;
    return NULL;
}

/* ThreadSanitizer can't watch a store to code. */
static void swap_word(uintptr_t *word, uintptr_t before, uintptr_t after)
{
#ifdef __x86_64__
    __asm__ volatile("lock cmpxchg %2, %0" : "+m"(*word), "+a"(before) : "r"(after) : "memory", "cc");
#else
    __atomic_compare_exchange_n(word, &before, after, false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
#endif
    __builtin___clear_cache((char *)word, (char *)(word + 1));
    VALGRIND_DISCARD_TRANSLATIONS(word, WORD);
}

/* The jump's bytes that differ from the code all lie in one aligned word. */
static size_t changed_size(const struct site *site)
{
    size_t size = site->size;
    while (size > 0 && site->with_probe[size - 1] == site->without_probe[size - 1])
        size--;
    return size;
}

const char *site_switch(struct module_edit *edit, const struct site *site, bool on)
{
    if (!on && site->is_kept)
        return NULL;
    const uint8_t *from = on ? site->without_probe : site->with_probe;
    const uint8_t *to = on ? site->with_probe : site->without_probe;
    const char *conflict = on ? conflict_at(site->function) : NULL;
    if (conflict || holds(site, to))
        return conflict;
    /* A breakpoint in the bytes that the jump shares with the next instructions is no reason to leave it in. */
    size_t size = changed_size(site);
    if (memcmp((const void *)site->address, from, on ? site->size : size) != 0)
        return "a debugger or another tool has changed its code";
    uintptr_t *word = (uintptr_t *)(site->address - site->address % WORD), before, after;
    memcpy(&before, word, WORD);
    after = before;
    memcpy((uint8_t *)&after + site->address % WORD, to, size);
    if (module_edit_open(edit, word) == 0)
        swap_word(word, before, after);
    return memcmp((const void *)site->address, to, size) == 0 ? NULL : "its code can't be made writable";
}
