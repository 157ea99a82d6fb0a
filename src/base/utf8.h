/* It calls nothing, so signal handlers and hooks may use it too. */
#pragma once
#include <stddef.h>

/* The most bytes, up to `length`, that end between two UTF-8 characters. `text[length]` must be readable. */
static inline size_t utf8_cut(const char *text, size_t length)
{
    for (int backed = 0; backed < 3 && length > 0 && (text[length] & 0xc0) == 0x80; backed++)
        length--;
    return length;
}
