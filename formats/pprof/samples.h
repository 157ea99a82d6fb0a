/* The samples of a pprof file: their stacks, labels and values. */
#pragma once
#include "formats/pprof/decoder.h"

/* Where the values of one sample type go. */
struct column {
    size_t metric;
    uint64_t scale; /* 0 leaves them out */
};

/* Adds them to the decoder's profile. `columns` has an item for each sample type. Returns the sum of all values. */
uint64_t samples_read(struct decoder *decoder, const struct column *columns, uint64_t frame_limit);

/* Whether any value is negative in the sample types that have a bit in `columns`. */
bool samples_have_negative(struct decoder *decoder, uint32_t columns);
