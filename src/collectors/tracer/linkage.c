/* Looks for the compiler's hooks in the program's relocations and machine code. */
#include "collectors/tracer/linkage.h"

#include <dlfcn.h>

#include "base/array.h"
#include "base/dynamic_tables.h"
#include "base/error.h"
#include "base/loader.h"
#include "collectors/tracer/cpu.h"
#include "collectors/tracer/hooks.h"
#include "collectors/tracer/tracer.h"
#include "interpose/interpose.h"
#include "process/unload_events.h"
#include "unwind/memory.h"
#include "unwind/plt.h"
#include "unwind/unwind.h"

/* Code to search for an instruction. */
struct hook_search {
    uintptr_t start;
    uintptr_t end;
    bool (*is_wanted)(struct hook_search *search, const struct dl_phdr_info *module, const uint8_t *code);
    uintptr_t hooks[4];  /* ours, and those that the names are bound to */
    uintptr_t hook_slot; /* the module's for the entry hook, which is not bound until its first call */
    uintptr_t callee;
    uintptr_t found;
};

static bool module_holds(const struct dl_phdr_info *module, uintptr_t address, size_t size, Elf64_Word flags)
{
    for (size_t index = 0; index < module->dlpi_phnum; index++) {
        const Elf64_Phdr *header = &module->dlpi_phdr[index];
        uintptr_t offset = address - module->dlpi_addr - header->p_vaddr;
        if (header->p_type == PT_LOAD && (header->p_flags & flags) == flags && offset < header->p_memsz &&
            size <= header->p_memsz - offset)
            return true;
    }
    return false;
}

static bool is_hook(const struct hook_search *search, uintptr_t address)
{
    for (size_t index = 0; index < ARRAY_LENGTH(search->hooks); index++)
        if (address != 0 && address == search->hooks[index])
            return true;
    return false;
}

/* The decoders read a little too far, which at the end of a segment is harmless only within its last page. */
static bool can_decode(const struct dl_phdr_info *module, uintptr_t code)
{
    return code % CPU_INSTRUCTION_ALIGNMENT == 0 && module_holds(module, code, 1, PF_R | PF_X) &&
           (code % PAGE_BYTES <= PAGE_BYTES - CPU_BRANCH_BYTES || module_holds(module, code, CPU_BRANCH_BYTES, PF_R));
}

/* What looks like a branch may be the middle of another instruction, so the slot can be anywhere. 0 if it has none. */
static uintptr_t slot_of(const struct dl_phdr_info *module, struct branch branch)
{
    if (branch.target && can_decode(module, branch.target))
        branch.got_entry = plt_got_entry((const uint8_t *)branch.target, branch.target);
    return branch.got_entry % sizeof(uintptr_t) == 0 && module_holds(module, branch.got_entry, sizeof(uintptr_t), PF_R)
               ? branch.got_entry
               : 0;
}

UNSANITIZED static bool leads_to_hook(const struct hook_search *search, const struct dl_phdr_info *module,
                                      struct branch call)
{
    if (is_hook(search, call.target))
        return true;
    uintptr_t slot = slot_of(module, call);
    return slot && (slot == search->hook_slot || is_hook(search, *(const uintptr_t *)slot));
}

static bool is_hook_call(struct hook_search *search, const struct dl_phdr_info *module, const uint8_t *code)
{
    return leads_to_hook(search, module, cpu_decode_call(code));
}

static bool is_tail_call(struct hook_search *search, const struct dl_phdr_info *module, const uint8_t *code)
{
    struct branch jump = cpu_decode_jump(code);
    if ((!jump.target && !jump.got_entry) || (jump.target >= search->start && jump.target < search->end))
        return false;
    if (slot_of(module, jump))
        return true;
    uintptr_t end;
    bool is_call = unwind_function_range(jump.target, &search->callee, &end) && search->callee == jump.target;
    search->callee = is_call ? jump.target : 0;
    return is_call;
}

/* As an address relative to the code, from a slot, or in a program that is not relocated as a constant. */
UNSANITIZED static bool is_own_address(struct hook_search *search, const struct dl_phdr_info *module,
                                       const uint8_t *code)
{
    struct branch load = cpu_decode_call(code);
    uintptr_t slot = slot_of(module, (struct branch){.got_entry = load.got_entry});
    uint32_t constant;
    memcpy(&constant, code, sizeof constant);
    return (load.target == search->start && !cpu_direct_call(code)) || constant == search->start ||
           (slot && *(const uintptr_t *)slot == search->start);
}

static const Elf64_Rela *find_hook(const struct dynamic_tables *tables, struct relocations relocations)
{
    for (size_t index = 0; index < relocations.count; index++) {
        const Elf64_Sym *symbol = &tables->symbols[ELF64_R_SYM(relocations.first[index].r_info)];
        if (strcmp(tables->strings + symbol->st_name, ENTER_HOOK_NAME) == 0)
            return &relocations.first[index];
    }
    return NULL;
}

static int search_module(struct dl_phdr_info *module, size_t size, void *argument)
{
    (void)size;
    struct hook_search *search = argument;
    if (!module_holds(module, search->start, 1, PF_X))
        return 0;
    struct dynamic_tables tables;
    const Elf64_Rela *lazy = dynamic_read(&tables, module) ? find_hook(&tables, tables.calls) : NULL;
    search->hook_slot = lazy ? module->dlpi_addr + lazy->r_offset : 0;
    for (uintptr_t code = search->start; code < search->end && !search->found; code += CPU_INSTRUCTION_ALIGNMENT)
        if (can_decode(module, code) && search->is_wanted(search, module, (const uint8_t *)code))
            search->found = code;
    return 1;
}

uintptr_t tracer_next_hook_call(uintptr_t start, uintptr_t end)
{
    struct hook_search search = {start, end, is_hook_call,
                                 .hooks = {(uintptr_t)hook_enter, (uintptr_t)hook_exit,
                                           (uintptr_t)find_definition(ENTER_HOOK_NAME).address,
                                           (uintptr_t)find_definition(EXIT_HOOK_NAME).address}};
    loader_for_each(search_module, &search);
    return search.found;
}

uintptr_t tracer_next_tail_call(uintptr_t start, uintptr_t end, uintptr_t *callee)
{
    struct hook_search search = {start, end, .is_wanted = is_tail_call};
    unwind_prepare();
    loader_for_each(search_module, &search);
    *callee = search.callee;
    return search.found;
}

bool tracer_takes_own_address(uintptr_t start, uintptr_t end)
{
    struct hook_search search = {start, end, .is_wanted = is_own_address};
    loader_for_each(search_module, &search);
    return search.found != 0;
}

bool tracer_finds_hooks_at(const void *return_address)
{
    uintptr_t start, end;
    unwind_prepare();
    return unwind_function_range((uintptr_t)return_address - 1, &start, &end) && tracer_next_hook_call(start, end) != 0;
}

/* The static library's stub jumps to the hook of whichever copy is in use: see app/entries.h. */
UNSANITIZED static bool is_stub_of_hook(const struct dl_phdr_info *module, uintptr_t address)
{
    uintptr_t slot = address ? slot_of(module, (struct branch){.target = address}) : 0;
    return slot && module_holds(module, slot - sizeof slot, sizeof slot, PF_R) &&
           ((const uintptr_t *)slot)[-1] == ENTRY_TABLE_MARK;
}

static int has_stub_at(struct dl_phdr_info *module, size_t size, void *address)
{
    (void)size;
    return is_stub_of_hook(module, (uintptr_t)address);
}

static bool is_call_of_hook(const struct dl_phdr_info *module, const uint8_t *code)
{
    uintptr_t target = cpu_direct_call(code);
    return target == (uintptr_t)hook_enter || is_stub_of_hook(module, target);
}

/* Code that is linked with the static library calls the hooks without a relocation. */
static bool calls_own_hook(const struct dl_phdr_info *module)
{
    for (size_t index = 0; index < module->dlpi_phnum; index++) {
        const Elf64_Phdr *header = &module->dlpi_phdr[index];
        if (header->p_type != PT_LOAD || (header->p_flags & (PF_R | PF_X)) != (PF_R | PF_X))
            continue;
        uintptr_t start = module->dlpi_addr + header->p_vaddr;
        for (uintptr_t code = start; code + CPU_BRANCH_BYTES <= start + header->p_memsz;
             code += CPU_INSTRUCTION_ALIGNMENT)
            if (is_call_of_hook(module, (const uint8_t *)code))
                return true;
    }
    return false;
}

static int is_instrumented(struct dl_phdr_info *module, size_t size, void *bound_hook)
{
    (void)size;
    struct dynamic_tables tables;
    if (dynamic_read(&tables, module) && (find_hook(&tables, tables.calls) || find_hook(&tables, tables.data)))
        return 1;
    bool has_static_copy =
        module_holds(module, (uintptr_t)hook_enter, 1, PF_X) || is_stub_of_hook(module, (uintptr_t)bound_hook);
    return has_static_copy && calls_own_hook(module);
}

/* glibc has empty hooks of its own. They win if it comes first in the link, or if we were loaded with dlopen. */
static prof_status take_over_hooks(void)
{
    static void *replaced[2];
    static const struct interposer interposers[] = {
        {ENTER_HOOK_NAME, (void *)hook_enter, &replaced[0], false},
        {EXIT_HOOK_NAME, (void *)hook_exit, &replaced[1], false},
    };
    struct definition bound = find_definition(ENTER_HOOK_NAME);
    if (!bound.address || bound.address == (void *)hook_enter || loader_for_each(has_stub_at, bound.address))
        return PROF_OK;
    if (bound.module != find_definition("gnu_get_libc_version").module)
        return fail(PROF_ERR_UNAVAILABLE, "Can't trace, since the program or another library defines " ENTER_HOOK_NAME
                                          ". Remove that definition, or use mode=sample");
    prof_status status = interpose(interposers, ARRAY_LENGTH(interposers));
    if (status != PROF_OK)
        set_error("Can't trace, since glibc's empty hooks come first. Link with -lprof before -lc. %s",
                  prof_last_error());
    return status;
}

prof_status linkage_prepare(const char *mode)
{
    static const struct unload_listener listener = {hooks_forget_addresses};
    static bool is_prepared;
    if (is_prepared)
        return PROF_OK;
    if (!loader_for_each(is_instrumented, find_definition(ENTER_HOOK_NAME).address))
        return fail(PROF_ERR_UNAVAILABLE,
                    "mode=%s needs code built with -finstrument-functions, and none is loaded. Add that flag (and load "
                    "a plugin that has it before the session starts), or use mode=sample, with probe=FUNCTION to count "
                    "calls",
                    mode);
    prof_status status = take_over_hooks();
    if (status != PROF_OK)
        return status;
    is_prepared = unload_events_listen(&listener) == PROF_OK;
    return is_prepared ? PROF_OK : PROF_ERR_NOMEM;
}
