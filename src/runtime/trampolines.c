#include "runtime/trampolines.h"

_Atomic(const struct trampoline *) trampolines;

uintptr_t trampoline_origin(uintptr_t address)
{
    for (const struct trampoline *each = trampolines; each; each = each->older) {
        if (address < each->start || address >= each->end)
            continue;
        if (address == each->start)
            return each->function + each->jump_offset;
        uintptr_t offset = address > each->moved ? address - each->moved : 0;
        return each->function + (offset < each->moved_size ? offset : each->moved_size);
    }
    return 0;
}
