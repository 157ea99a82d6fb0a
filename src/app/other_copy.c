#include "app/other_copy.h"

#include <stdatomic.h>

#include "interpose/interpose.h"

static bool is_preloaded_copy;

static struct preload *find_preload(void)
{
    static _Atomic(struct preload *) found;
    static atomic_bool has_searched;
    if (!has_searched) {
        found = find_definition(PRELOAD_SYMBOL).address;
        has_searched = true;
    }
    return found;
}

const struct preload *other_copy_in_charge(void)
{
    const struct preload *preload = find_preload();
    return preload && preload->is_in_charge && !is_preloaded_copy ? preload : NULL;
}

bool preload_is_starting(void)
{
    const struct preload *preload = find_preload();
    return preload && preload->is_starting;
}

void preload_has_started(bool is_in_charge)
{
    is_preloaded_copy = true;
    find_preload()->is_in_charge = is_in_charge;
}
