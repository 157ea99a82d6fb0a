/* Words as people type them. Letter case follows ASCII, not the locale: in Turkish, "I" is not the capital of "i". */
#pragma once
#include <stdbool.h>
#include <stddef.h>

#define BLANKS " \t\r\n\v\f"

/* A part of a string. */
struct word {
    const char *start;
    size_t length;
};

/* Without the blanks around it. */
struct word word_trimmed(const char *start, size_t length);
struct word word_of(const char *text);

/* The next item of a list with commas, trimmed. `*list` becomes NULL after the last. */
struct word word_next(const char **list);

bool word_starts_with(struct word text, const char *prefix);

/* In any case, and with "-" the same as "_". */
bool words_match(struct word one, struct word other);
bool word_is(struct word word, const char *text);
