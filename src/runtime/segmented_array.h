/*
 * An array that is mapped as its indexes come into use, in segments that double in size. Elements start as zeroes and
 * never move. It takes no lock, and is signal-safe.
 */
#pragma once
#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

#define ARRAY_SEGMENTS 33

struct segmented_array {
    size_t element_size;
    unsigned first_bits; /* the first segment holds 2 to this power */
    _Atomic(char *) segments[ARRAY_SEGMENTS];
};

/* The first segment is about a page. */
#define SEGMENTED_ARRAY_OF(type)                                                                           \
    {                                                                                                      \
        .element_size = sizeof(type), .first_bits = 63 - (unsigned)__builtin_clzl(4096 / sizeof(type) | 1) \
    }

static inline unsigned segmented_array_segment(const struct segmented_array *array, uint32_t index)
{
    return 63 - (unsigned)__builtin_clzl(((size_t)index >> array->first_bits) + 1);
}

/* NULL if the element has not been mapped. */
static inline void *segmented_array_peek(const struct segmented_array *array, uint32_t index)
{
    unsigned segment = segmented_array_segment(array, index);
    size_t first = (((size_t)1 << segment) - 1) << array->first_bits;
    char *elements = atomic_load_explicit(&array->segments[segment], memory_order_acquire);
    return elements ? elements + (index - first) * array->element_size : NULL;
}

/* NULL if memory has run out. */
void *segmented_array_at(struct segmented_array *array, uint32_t index);

/* Unmaps every element. Nobody may be using one. */
void segmented_array_clear(struct segmented_array *array);
