/*
 * The tags that describe the process in an upload. Keys and values are valid UTF-8 without control characters. Start
 * from {0}.
 */
#pragma once
#include <stdbool.h>

#include "base/pool.h"
#include "model/profile.h"

struct tags {
    struct label *items; /* a value is "" for a tag that is only a word */
    size_t count, capacity;
    struct pool *strings;
    bool failed; /* memory ran out */
};

/* Does nothing if `value` is NULL, or the key is there already: add tags in order of precedence. */
void tags_add(struct tags *tags, const char *key, const char *value);

/*
 * Adds "key:value" or "key=value" items, apart from keys that were there before. Commas divide them, or with
 * `or_blanks` blanks do if there is no comma. `list` may be NULL.
 */
void tags_add_list(struct tags *tags, const char *list, bool or_blanks);

/* The first value of the key, or "". */
const char *tags_find(const struct tags *tags, const char *key);

void tags_free(struct tags *tags);
