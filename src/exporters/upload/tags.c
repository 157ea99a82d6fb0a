#include "exporters/upload/tags.h"

#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/words.h"

/* Pooled strings are equal only if their pointers are. */
static void add(struct tags *tags, size_t stronger_count, struct word key, struct word value)
{
    struct label tag = {.key = pool_text(&tags->strings, key.start, key.length)};
    tag.value = pool_text(&tags->strings, value.start, value.length);
    for (size_t index = 0; index < stronger_count; index++)
        if (tags->items[index].key == tag.key)
            return;
    if (tag.key && tag.value && ARRAY_RESERVE(tags->items, tags->capacity, tags->count + 1))
        tags->items[tags->count++] = tag;
    else
        tags->failed = true;
}

void tags_add(struct tags *tags, const char *key, const char *value)
{
    if (value && *value)
        add(tags, tags->count, word_of(key), word_of(value));
}

void tags_add_list(struct tags *tags, const char *list, bool or_blanks)
{
    const size_t stronger_count = tags->count;
    const char *dividers = list && or_blanks && !strchr(list, ',') ? BLANKS : ",";
    for (const char *item = list; item && *item; item += strspn(item, dividers)) {
        size_t length = strcspn(item, dividers), key_length = strcspn(item, ":=");
        key_length = key_length < length ? key_length : length;
        size_t value_start = key_length < length ? key_length + 1 : length;
        struct word key = word_trimmed(item, key_length);
        if (key.length > 0)
            add(tags, stronger_count, key, word_trimmed(item + value_start, length - value_start));
        item += length;
    }
}

const char *tags_find(const struct tags *tags, const char *key)
{
    for (size_t index = 0; index < tags->count; index++)
        if (strcmp(tags->items[index].key, key) == 0)
            return tags->items[index].value;
    return "";
}

void tags_free(struct tags *tags)
{
    free(tags->items);
    pool_free(&tags->strings);
    *tags = (struct tags){0};
}
