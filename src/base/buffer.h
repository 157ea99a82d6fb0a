/*
 * A byte buffer that grows. Start from {0}. Running out of memory sets `failed` permanently, so check once, at the end.
 */
#pragma once
#include <stdarg.h>

#include "base/error.h"

struct buffer {
    char *data; /* followed by a zero byte, unless NULL */
    size_t size;
    size_t capacity;
    bool failed;
};

void buffer_append(struct buffer *buffer, const void *data, size_t size);
void buffer_append_text(struct buffer *buffer, const char *text);
void buffer_append_char(struct buffer *buffer, char character);

/* Text of more than `limit` bytes is cut between two UTF-8 characters, and gets "..." after it. */
void buffer_append_clipped(struct buffer *buffer, const char *text, size_t limit);

/* Formats in the C locale, whichever the program has chosen. */
void buffer_printf(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2);
void buffer_vprintf(struct buffer *buffer, const char *format, va_list arguments) __attribute__((format(printf, 2, 0)));

/* vsnprintf in that locale, for text that must not depend on memory. */
int format_in_c_locale(char *to, size_t room, const char *format, va_list arguments)
    __attribute__((format(printf, 3, 0)));

/* Room for `size` more bytes, or NULL. buffer_commit then says how many were filled. */
char *buffer_reserve(struct buffer *buffer, size_t size);
void buffer_commit(struct buffer *buffer, size_t size);

void buffer_truncate(struct buffer *buffer, size_t size);

/* The contents as a string; never NULL. */
const char *buffer_text(const struct buffer *buffer);

/* Hands the contents to the caller to free, and empties the buffer. NULL if it has failed. */
char *buffer_take(struct buffer *buffer);

/* PROF_OK, or PROF_ERR_NOMEM with the last error set. */
prof_status buffer_status(const struct buffer *buffer);

void buffer_free(struct buffer *buffer);
