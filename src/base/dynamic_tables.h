/* A loaded module's dynamic tables. Valid only while it can't be unloaded, as in a dl_iterate_phdr callback. */
#pragma once
#include <link.h>
#include <stdbool.h>

/* In `versions`, this bit marks an old version that newly linked programs don't get. */
#define VERSION_HIDDEN 0x8000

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
};

/* False if the module has no dynamic symbols. */
bool dynamic_read(struct dynamic_tables *tables, const struct dl_phdr_info *info);

/* False while the dlopen of another thread is still relocating it. */
bool dynamic_is_relocated(const struct dynamic_tables *tables);

/* The module's next definition of `name` in any version, or with `previous` NULL its first. NULL after the last. */
Elf64_Sym *dynamic_next_definition(const struct dynamic_tables *tables, const char *name, const Elf64_Sym *previous);

/* The version that a newly linked program would get, or NULL. */
Elf64_Sym *dynamic_default_definition(const struct dynamic_tables *tables, const char *name);

/* The address of a definition. For an indirect function (IFUNC), this calls its resolver. */
void *dynamic_address(const struct dynamic_tables *tables, const Elf64_Sym *symbol);

size_t dynamic_symbol_count(const struct dynamic_tables *tables);

/* 0 if the dynamic section has no such entry. */
uintptr_t dynamic_value(const struct dynamic_tables *tables, Elf64_Sxword tag);

/* The first segment of a type, or if `holding` is not NULL the one that holds that address. NULL if there is none. */
const Elf64_Phdr *find_segment(const struct dl_phdr_info *info, Elf64_Word type, const void *holding);
