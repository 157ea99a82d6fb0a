/* Finds and changes the definitions in the modules' dynamic symbol tables. */
#include <errno.h>
#include <stdio.h>

#include "base/array.h"
#include "base/dynamic_tables.h"
#include "base/loader.h"
#include "interpose/installation.h"
#include "interpose/module_edit.h"
#include "runtime/race_checker.h"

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

/* NULL when the resolvers have run out. */
static void *resolver_for(void *function)
{
    if (resolved_count == ARRAY_LENGTH(resolved))
        return NULL;
    resolved[resolved_count] = function;
    return (void *)resolvers[resolved_count++];
}

/* ---- Changing ---- */

/* Versions that are the same code change together. One that is other code may behave otherwise, and is left alone. */
static int redefine(const struct dynamic_tables *tables, struct module_edit *edit, const Elf64_Sym *definition,
                    const struct interposer *interposer)
{
    void *real = dynamic_address(tables, definition);
    if (!*interposer->real) /* wrappers read it only after a call through a GOT entry that is changed later */
        RACING(__atomic_store_n(interposer->real, real, __ATOMIC_SEQ_CST));
    if (real != *interposer->real)
        return 0;
    void *target = is_indirect(definition) ? resolver_for(interposer->replacement) : interposer->replacement;
    if (!target)
        return ENOSPC;
    uintptr_t old_value = definition->st_value;
    int error = 0;
    for (Elf64_Sym *version = NULL; !error && (version = dynamic_next_definition(tables, interposer->name, version));)
        error = module_edit_swap(edit, &version->st_value, old_value, (uintptr_t)target - tables->info->dlpi_addr);
    return error;
}

/* Modules come in the order of loading, which up to libc is the order of search. */
static int redefine_in_module(struct dl_phdr_info *info, size_t size, void *argument)
{
    (void)size;
    struct installation *job = argument;
    struct dynamic_tables tables;
    if (!dynamic_read(&tables, info) || !dynamic_is_relocated(&tables))
        return 0;
    struct module_edit edit = {.info = info};
    for (size_t index = 0; index < job->count && !job->error; index++) {
        const struct interposer *interposer = &job->interposers[index];
        const Elf64_Sym *definition =
            job->defined >> index & 1 ? NULL : dynamic_default_definition(&tables, interposer->name);
        if (definition) {
            job->defined |= UINT64_C(1) << index;
            job->error = redefine(&tables, &edit, definition, interposer);
        }
    }
    module_edit_finish(&edit);
    return job->error || (size_t)__builtin_popcountll(job->defined) == job->count;
}

void redefine_everywhere(struct installation *job)
{
    loader_for_each(redefine_in_module, job);
}

/* ---- Finding ---- */

struct definition_search {
    const char *name;
    struct definition found;
};

static int search_module(struct dl_phdr_info *info, size_t size, void *argument)
{
    (void)size;
    struct definition_search *search = argument;
    struct dynamic_tables tables;
    if (!dynamic_read(&tables, info) || !dynamic_is_relocated(&tables))
        return 0;
    const Elf64_Sym *symbol = dynamic_default_definition(&tables, search->name);
    if (symbol)
        search->found = (struct definition){dynamic_address(&tables, symbol), tables.dynamic};
    return symbol != NULL;
}

struct definition find_definition(const char *name)
{
    struct definition_search search = {.name = name};
    loader_for_each(search_module, &search);
    return search.found;
}

struct import_search {
    bool (*is_wanted)(const char *name);
    char *name;
    size_t size;
};

static int search_imports(struct dl_phdr_info *info, size_t size, void *argument)
{
    (void)size;
    const struct import_search *search = argument;
    struct dynamic_tables tables;
    if (!dynamic_read(&tables, info))
        return 0;
    for (size_t index = 0; index < tables.calls.count + tables.data.count; index++) {
        const Elf64_Rela *relocation =
            index < tables.calls.count ? &tables.calls.first[index] : &tables.data.first[index - tables.calls.count];
        const Elf64_Sym *symbol = &tables.symbols[ELF64_R_SYM(relocation->r_info)];
        if (symbol->st_shndx == SHN_UNDEF && search->is_wanted(tables.strings + symbol->st_name))
            return snprintf(search->name, search->size, "%s", tables.strings + symbol->st_name);
    }
    return 0;
}

bool find_import(bool (*is_wanted)(const char *name), char *name, size_t size)
{
    return loader_for_each(search_imports, &(struct import_search){is_wanted, name, size}) != 0;
}
