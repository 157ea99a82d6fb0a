#include "runtime/segmented_array.h"

#include "runtime/pages.h"

static size_t segment_size(const struct segmented_array *array, unsigned segment)
{
    return array->element_size << array->first_bits << segment;
}

void *segmented_array_at(struct segmented_array *array, uint32_t index)
{
    unsigned segment = segmented_array_segment(array, index);
    if (!array->segments[segment]) {
        char *elements = pages_map(segment_size(array, segment));
        if (!atomic_compare_exchange_strong(&array->segments[segment], &(char *){NULL}, elements))
            pages_unmap(elements, segment_size(array, segment));
    }
    return segmented_array_peek(array, index);
}

void segmented_array_clear(struct segmented_array *array)
{
    for (unsigned segment = 0; segment < ARRAY_SEGMENTS; segment++)
        pages_unmap(atomic_exchange(&array->segments[segment], NULL), segment_size(array, segment));
}
