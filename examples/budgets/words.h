/* The code under test. */
#pragma once
#include <stddef.h>

struct words {
    char *text; /* a copy, cut up in place */
    char **items;
    size_t count;
};

/* Splits at spaces. `items` is NULL if memory runs out. */
struct words words_split(const char *text);

void words_sort(struct words *words);

/* The words are sorted. NULL if it is none of them. */
const char *words_find(const struct words *words, const char *word);

void words_free(struct words *words);
