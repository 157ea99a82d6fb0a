#include "base/array.h"

#include <stdint.h>
#include <stdlib.h>

void *array_grow(void *items, size_t *capacity, size_t wanted, size_t item_size)
{
    size_t doubled = *capacity < 8 ? 16 : *capacity * 2;
    size_t count = doubled > wanted ? doubled : wanted;
    size_t size;
    /* Not reallocarray, whose overflow ends a program that was built with AddressSanitizer. */
    void *grown = __builtin_mul_overflow(count, item_size, &size) ? NULL : realloc(items, size);
    if (!grown)
        return items;
    *capacity = count;
    return grown;
}
