#include "symbols/prefetch.h"

#include <stdlib.h>

#include "symbols/cache.h"

void prefetch_add(struct prefetch *prefetch, const code_id *codes, size_t count)
{
    for (const code_id *code = codes; code < codes + count; code++) {
        code_id *recent = &prefetch->recent[*code * UINT64_C(0x9e3779b97f4a7c15) >> (64 - PREFETCH_RECENT_BITS)];
        if (*recent != *code)
            buffer_append(&prefetch->codes, code, sizeof *code);
        *recent = *code;
    }
}

static int compare_codes(const void *left, const void *right)
{
    code_id a = *(const code_id *)left, b = *(const code_id *)right;
    return (a > b) - (a < b);
}

void prefetch_run(struct prefetch *prefetch)
{
    code_id *codes = (code_id *)(void *)prefetch->codes.data;
    size_t count = prefetch->codes.size / sizeof *codes;
    if (count > 1)
        qsort(codes, count, sizeof *codes, compare_codes);
    for (size_t first = 0, end = 0; first < count; first = end) {
        uint32_t module = code_module(codes[first]);
        for (; end < count && code_module(codes[end]) == module; end++)
            codes[end] = code_address(codes[end]);
        cache_lock();
        struct binary *binary = prefetch->binaries         ? prefetch->binaries[module]
                                : module_by_number(module) ? cache_binary(module)
                                                           : NULL;
        if (binary)
            binary_prefetch(binary, codes + first, end - first);
        cache_release_if_large();
        cache_unlock();
    }
    buffer_free(&prefetch->codes);
}
