/* The samples of a pprof file: their stacks, labels and values. */
#pragma once
#include "formats/pprof/decoder.h"

/* Where the values of one sample type go. */
struct column {
    size_t metric;
    uint64_t scale;
};

/* Adds them to the decoder's profile. `columns` has an item for each sample type. Returns the sum of all values. */
uint64_t samples_read(struct decoder *decoder, const struct column *columns, uint64_t frame_limit);
