#include "words.h"

#include <stdlib.h>
#include <string.h>

struct words words_split(const char *text)
{
    struct words words = {strdup(text), calloc(strlen(text) / 2 + 1, sizeof *words.items), 0};
    if (!words.text || !words.items) {
        words_free(&words);
        return words;
    }
    char *rest;
    for (char *word = strtok_r(words.text, " ", &rest); word; word = strtok_r(NULL, " ", &rest))
        words.items[words.count++] = word;
    return words;
}

/* A probe counts only real calls, and bsearch would inline this one. */
__attribute__((noinline)) static int compare(const void *left, const void *right)
{
    return strcmp(*(char *const *)left, *(char *const *)right);
}

void words_sort(struct words *words)
{
    qsort(words->items, words->count, sizeof *words->items, compare);
}

const char *words_find(const struct words *words, const char *word)
{
    char **found = bsearch(&word, words->items, words->count, sizeof *words->items, compare);
    return found ? *found : NULL;
}

void words_free(struct words *words)
{
    free(words->text);
    free(words->items);
    *words = (struct words){0};
}
