#include "base/words.h"

#include <string.h>

#include "base/text.h"

static bool is_blank(char character)
{
    return character != '\0' && strchr(BLANKS, character);
}

struct word word_trimmed(const char *start, size_t length)
{
    for (; length > 0 && is_blank(*start); length--)
        start++;
    while (length > 0 && is_blank(start[length - 1]))
        length--;
    return (struct word){start, length};
}

struct word word_of(const char *text)
{
    return word_trimmed(text, strlen(text));
}

struct word word_next(const char **list)
{
    const char *start = *list;
    size_t length = strcspn(start, ",");
    *list = start[length] ? start + length + 1 : NULL;
    return word_trimmed(start, length);
}

static int folded(char character)
{
    return character == '-' ? '_' : ascii_lower(character);
}

bool words_match(struct word one, struct word other)
{
    if (one.length != other.length)
        return false;
    for (size_t index = 0; index < one.length; index++)
        if (folded(one.start[index]) != folded(other.start[index]))
            return false;
    return true;
}

bool word_is(struct word word, const char *text)
{
    return words_match(word, (struct word){text, strlen(text)});
}

bool word_starts_with(struct word text, const char *prefix)
{
    return text.length >= strlen(prefix) && memcmp(text.start, prefix, strlen(prefix)) == 0;
}
