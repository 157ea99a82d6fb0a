#include "runtime/trampolines.h"

#define PROBE_LISTS 509
#define LIST_OF(address) probe_lists[(address) / 4096 % PROBE_LISTS]

_Atomic(const struct trampoline *) trampolines;

/* There may be thousands. */
static _Atomic(const struct trampoline *) probe_lists[PROBE_LISTS];

void trampoline_add_probe(struct trampoline *trampoline)
{
    trampoline->older = LIST_OF(trampoline->start);
    LIST_OF(trampoline->start) = trampoline;
}

static uintptr_t origin_among(const struct trampoline *newest, uintptr_t address)
{
    for (const struct trampoline *each = newest; each; each = each->older) {
        if (address < each->start || address >= each->end)
            continue;
        if (address == each->start)
            return each->function + each->jump_offset;
        uintptr_t offset = address > each->moved ? address - each->moved : 0;
        return each->function + (offset < each->moved_size ? offset : each->moved_size);
    }
    return 0;
}

uintptr_t trampoline_origin(uintptr_t address)
{
    uintptr_t origin = origin_among(trampolines, address);
    return origin ? origin : origin_among(LIST_OF(address), address);
}

bool trampoline_is_overhead(uintptr_t address)
{
    for (const struct trampoline *each = LIST_OF(address); each; each = each->older)
        if (address >= each->start && address < each->moved)
            return true;
    return false;
}
