/* A loaded module's dynamic tables, and a way to change them. Valid only inside a dl_iterate_phdr callback. */
#pragma once
#include <link.h>
#include <stdbool.h>

struct relocations {
    const Elf64_Rela *first;
    size_t count;
};

struct dynamic_tables {
    const struct dl_phdr_info *info;
    void *dynamic;
    Elf64_Sym *symbols;
    const char *strings;
    const Elf64_Half *versions;
    const uint32_t *gnu_hash, *sysv_hash;
    struct relocations calls, data; /* without the leading relative ones, which name no symbol */
    bool is_permanent;

    /* The read-only pages that are writable for now. */
    struct {
        uintptr_t start, end;
        int protection;
    } opened;
};

/* False if the module has no dynamic symbols. */
bool dynamic_read(struct dynamic_tables *tables, const struct dl_phdr_info *info);

/* False while the dlopen of another thread is still relocating it. */
bool dynamic_is_relocated(const struct dynamic_tables *tables);

/* The module's next definition of `name` in any version, or with `previous` NULL its first. NULL after the last. */
Elf64_Sym *dynamic_next_definition(const struct dynamic_tables *tables, const char *name, const Elf64_Sym *previous);

/* The version that a newly linked program would get, or NULL. */
Elf64_Sym *dynamic_default_definition(const struct dynamic_tables *tables, const char *name);

/* Replaces an aligned word if it still holds `expected`. Returns 0 or an errno value. Follow with dynamic_seal. */
int dynamic_swap(struct dynamic_tables *tables, uintptr_t *word, uintptr_t expected, uintptr_t desired);

/* Makes read-only again what dynamic_swap had to open. */
void dynamic_seal(struct dynamic_tables *tables);
