/* The unwinder's side of the module registry: where a module is now. Signal-safe. */
#pragma once
#include "runtime/unwind/image.h"

struct placement {
    uintptr_t start;
    uintptr_t size;
    uint64_t to_code; /* added to an address in that range, it gives the code id */
};

/* Registers the module if it is new. Outside every module, the range is empty and an address is its own code id. */
struct placement placement_of(uintptr_t address, struct memory *memory);

/* NULL for MODULE_NONE and MODULE_MARKER. */
const struct layout *module_layout(uint32_t number);

/* False only if the module is sure to stay where it is. */
bool module_may_unload(uint32_t number);
