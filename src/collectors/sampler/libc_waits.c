#include "collectors/sampler/libc_waits.h"

#include <gnu/libc-version.h>
#include <string.h>

#include "base/dynamic_tables.h"
#include "unwind/modules.h"
#include "unwind/unwind.h"

/* Empty in a static link. libc is never unloaded. */
static struct {
    const Elf64_Sym *symbols;
    size_t symbol_count;
    uint32_t module;
} libc;

static int find_libc(struct dl_phdr_info *info, size_t size, void *unused)
{
    (void)size, (void)unused;
    const char *inside = gnu_get_libc_version();
    struct dynamic_tables tables;
    if (!*info->dlpi_name || !find_segment(info, PT_LOAD, inside) || !dynamic_read(&tables, info))
        return 0;
    libc.symbols = tables.symbols;
    libc.symbol_count = dynamic_symbol_count(&tables);
    libc.module = code_module(code_at(info->dlpi_addr + dynamic_default_definition(&tables, "poll")->st_value));
    return 1;
}

void libc_waits_prepare(void)
{
    if (!libc.symbols)
        dl_iterate_phdr(find_libc, NULL);
}

static bool is_in_libc(code_id code)
{
    return libc.symbols && code_module(code) == libc.module;
}

/* Interposing changes a symbol's value, and so its function counts as a helper. */
static bool is_exported(code_id code)
{
    for (const Elf64_Sym *symbol = libc.symbols; symbol < libc.symbols + libc.symbol_count; symbol++)
        if (code_address(code) - __atomic_load_n(&symbol->st_value, __ATOMIC_RELAXED) < symbol->st_size)
            return true;
    return false;
}

/* sem_wait and pthread_join leave no frame, since they jump to a helper. The program's call still names them. */
static code_id name_by_call(code_id helper, code_id caller)
{
    const struct code_module *module = module_by_number(code_module(caller));
    code_id callee = module ? unwind_callee(module->load_bias + code_address(caller) + 1) : 0;
    return is_in_libc(callee) ? callee : helper;
}

size_t libc_wait_trim(code_id *frames, size_t depth)
{
    size_t leaf = 0;
    while (leaf + 1 < depth && is_in_libc(frames[leaf]) && !is_exported(frames[leaf])) {
        if (!is_in_libc(frames[leaf + 1])) {
            frames[leaf] = name_by_call(frames[leaf], frames[leaf + 1]);
            break;
        }
        leaf++;
    }
    memmove(frames, frames + leaf, (depth - leaf) * sizeof *frames);
    return depth - leaf;
}
