#include "app/entries.h"

#include <string.h>

#include "prof_test.h"
#include "runtime/code.h"

void __cyg_profile_func_enter(void *function, void *call_site);
void __cyg_profile_func_exit(void *function, void *call_site);

#define ADDRESS(name) (void *)(name),
void *prof_entry_table_[ENTRY_COUNT] = {(void *)ENTRY_TABLE_MARK, EACH_ENTRY(ADDRESS, ADDRESS)};

/* A shared library of an earlier release is left alone: it lacks something that the program may use. */
__attribute__((constructor(101))) static void forward_to_shared_library(void)
{
    const struct shared_entries *shared = &prof_shared_entries_;
    if (!shared || shared->table == prof_entry_table_ || shared->count < ENTRY_COUNT)
        return;
    memcpy((void *)prof_entry_table_, (const void *)shared->table, sizeof prof_entry_table_);
    /* The program reads this variable itself, so let it always call: the shared library tests its own. */
    if (shared->labels_wanted != &prof_labels_wanted_)
        prof_labels_wanted_ = 1;
}
