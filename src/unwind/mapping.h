/* The unwinder's side of the module registry: where a module is now. Signal-safe. */
#pragma once
#include <stdatomic.h>

#include "unwind/elf_headers.h"

struct mapping {
    uintptr_t start;
    uintptr_t size;
    uint64_t to_code; /* added to an address in that range, it gives the code id */
};

#define PERMANENT_MAPPINGS 16

/* Modules that are never unloaded, in the order first met. Storing a size publishes the entry. */
struct permanent_mapping {
    _Atomic uintptr_t size;
    _Atomic uintptr_t start;
    _Atomic uint64_t to_code;
};
extern __attribute__((visibility("hidden"))) struct permanent_mapping permanent_mappings[PERMANENT_MAPPINGS];

struct mapping mapping_from_loader(uintptr_t address, struct memory *memory);

/*
 * Registers the module if it is new. Outside every module, the range is empty and an address is its own code id.
 * It is inline because a struct that comes back through memory stalls a walk at each change of module.
 */
static inline struct mapping mapping_of(uintptr_t address, struct memory *memory)
{
    if (__builtin_expect(memory_is_foreign(memory), false))
        return memory->find_mapping(memory, address);
    for (size_t i = 0; i < PERMANENT_MAPPINGS; i++) {
        uintptr_t size = permanent_mappings[i].size;
        if (size == 0)
            break;
        uintptr_t start = permanent_mappings[i].start;
        if (address - start < size)
            return (struct mapping){start, size, permanent_mappings[i].to_code};
    }
    return mapping_from_loader(address, memory);
}

/* Registers a module of another process, and returns its number or MODULE_NONE. Not signal-safe. */
uint32_t module_add_foreign(const struct layout *layout, const uint8_t *build_id, size_t build_id_size);

/* NULL for MODULE_NONE and MODULE_MARKER. */
const struct layout *module_layout(uint32_t number);

/* For a module that has a layout. The data lasts as long as the process. */
void module_set_debug_frame(uint32_t number, const struct debug_frame *debug_frame);

/* False only if the module is sure to stay where it is. */
bool module_may_unload(uint32_t number);
