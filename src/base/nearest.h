/* "Did you mean ...?" Offer every valid word, then read `best`: `struct nearest nearest = {.word = misspelt};` */
#pragma once
#include <stddef.h>

struct nearest {
    const char *word;
    const char *best; /* the first of the closest candidates, borrowed; NULL while none is close */
    size_t distance;
};

/* Case is ignored. Close means that about a third of the letters, at most, are wrong, missing, extra or swapped. */
void nearest_offer(struct nearest *nearest, const char *candidate);
