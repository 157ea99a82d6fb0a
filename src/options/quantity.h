/* Numbers with units, read with integers alone so that "10.1ms" is exact and no locale has a say. */
#pragma once
#include "base/buffer.h"
#include "base/words.h"

enum quantity {
    QUANTITY_COUNT,    /* 100 */
    QUANTITY_RATE,     /* 997, 997Hz, 2kHz */
    QUANTITY_BYTES,    /* 4096, 64MiB, 64M, 1.5GB */
    QUANTITY_DURATION, /* 10.1ms, 30s, 1h30m; in nanoseconds */
};

/* False if it is not such a number. One that is too large becomes UINT64_MAX. Fractions of a byte or ns are dropped. */
bool quantity_parse(enum quantity kind, struct word text, uint64_t *value);

/* In the largest unit that keeps it whole. */
void quantity_append(struct buffer *out, enum quantity kind, uint64_t value);
