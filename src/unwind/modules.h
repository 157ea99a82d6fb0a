/* The executable and libraries that code has been seen in. A number is never reused. Signal-safe. */
#pragma once
#include <stddef.h>

#include "runtime/code.h"

#define BUILD_ID_MAX 64

struct code_module {
    const char *path;      /* as the loader has it, which may be relative; "" for the executable */
    const char *directory; /* for a relative path, the working directory when it was first seen; else NULL */
    uint8_t build_id[BUILD_ID_MAX];
    size_t build_id_size;
    uint64_t first_seen_unix_ns;
    uintptr_t load_bias;    /* where it was when first seen: memory address minus ELF address */
    const void *vdso_image; /* its ELF header if it is the vDSO, which has no file */
};

/* Registers the module that holds `address`, if it is new. */
code_id code_at(uintptr_t address);

/* NULL for MODULE_NONE and MODULE_MARKER. The record lasts as long as the process. */
const struct code_module *module_by_number(uint32_t number);
