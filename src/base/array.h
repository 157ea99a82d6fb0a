/* Arrays on the heap that grow by doubling. */
#pragma once
#include <stdbool.h>
#include <stddef.h>

#define ARRAY_LENGTH(array) (sizeof(array) / sizeof((array)[0]))

/* Makes room for `wanted` items, not initialised. When memory runs out it is false, and the array is unchanged. */
#define ARRAY_RESERVE(items, capacity, wanted) \
    ((wanted) <= (capacity) ||                 \
     ((items) = array_grow(items, &(capacity), wanted, sizeof(__typeof__(*(items)))), (wanted) <= (capacity)))

/* Returns the grown array and raises `*capacity`, or returns `items` as it was. */
void *array_grow(void *items, size_t *capacity, size_t wanted, size_t item_size);
