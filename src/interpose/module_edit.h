/* Changes words of a loaded module, read-only ones too. The module must not be unloaded meanwhile. */
#pragma once
#include <link.h>

struct module_edit {
    const struct dl_phdr_info *info;
    uintptr_t start, end; /* the read-only pages that are writable for now */
    int protection;       /* what they go back to */
};

/* Makes a word writable. Returns 0 or an errno value: EROFS for data that the program itself has locked. */
int module_edit_open(struct module_edit *edit, uintptr_t *word);

/* Replaces an aligned word if it still holds `expected`, and is not locked. Returns 0 or an errno value. */
int module_edit_swap(struct module_edit *edit, uintptr_t *word, uintptr_t expected, uintptr_t desired);

/* Makes read-only again what had to be opened. */
void module_edit_finish(struct module_edit *edit);

/*
 * Between these two, a segment is opened once for all edits. No module may be unloaded meanwhile. It has no effect in a
 * process that has threads, and must end before the first one starts.
 */
void module_edit_begin_batch(void);
void module_edit_end_batch(void);
