/* The FNV-1a hash. Each call folds more into `key`, which starts as 0. */
#pragma once
#include <stddef.h>
#include <stdint.h>
#include <string.h>

static inline uint64_t hash_bytes(uint64_t key, const void *data, size_t size)
{
    key ^= UINT64_C(0xcbf29ce484222325);
    for (size_t index = 0; index < size; index++)
        key = (key ^ ((const unsigned char *)data)[index]) * UINT64_C(0x100000001b3);
    return key;
}

static inline uint64_t hash_text(uint64_t key, const char *text)
{
    return hash_bytes(key, text, strlen(text));
}
