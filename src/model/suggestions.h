/* The functions that a user may have meant by a name that none has. Start from {0}. */
#pragma once
#include "base/buffer.h"

#define MAX_SUGGESTIONS 5

struct suggestions {
    struct suggestion {
        char text[256];
        size_t distance;
    } nearest[MAX_SUGGESTIONS]; /* the nearest first */
    size_t count;
};

/* `wanted` is without its file. `file` is put before the suggestion unless it is "". */
void suggestions_offer(struct suggestions *suggestions, const char *wanted, const char *name, const char *file);

/* Appends `did you mean "a", "b" or "c"?`. There must be at least one. */
void suggestions_append(struct buffer *out, const struct suggestions *suggestions);
