/* Small questions about strings and paths. None depends on the locale. */
#pragma once
#include <stdbool.h>
#include <string.h>

#include "base/utf8.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static inline bool is_digit(char character)
{
    return character >= '0' && character <= '9';
}

static inline int ascii_lower(char character)
{
    return character >= 'A' && character <= 'Z' ? character - 'A' + 'a' : character;
}

static inline bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* Editors on Windows put that mark before the text. 0 if there is none. */
static inline size_t byte_order_mark_length(const char *text)
{
    return starts_with(text, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;
}

/* What follows `prefix` in `text`, or NULL if it starts otherwise. */
static inline const char *after_prefix(const char *text, const char *prefix)
{
    return starts_with(text, prefix) ? text + strlen(prefix) : NULL;
}

bool starts_with_any(const char *text, const char *const *prefixes, size_t count);
bool ends_with(const char *text, const char *suffix);

/* What follows the last slash. */
const char *path_file_name(const char *path);

/* Whether `end` is the path's last steps, whole: "b/c.h" ends "/a/b/c.h", and not "/ab/c.h". */
bool path_ends_with(const char *path, const char *end, size_t end_length);

/* Whether it is where distributions keep their libraries. */
bool path_is_system_library(const char *path);

/* Whether it is where a package manager puts programs or libraries, which the user can't be expected to rebuild. */
bool path_is_packaged(const char *path);
