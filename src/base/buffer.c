#include "base/buffer.h"

#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/text.h"

char *buffer_reserve(struct buffer *buffer, size_t size)
{
    if (buffer->failed || size >= SIZE_MAX - buffer->size ||
        !ARRAY_RESERVE(buffer->data, buffer->capacity, buffer->size + size + 1)) {
        buffer->failed = true;
        return NULL;
    }
    buffer->data[buffer->size] = '\0';
    return buffer->data + buffer->size;
}

void buffer_commit(struct buffer *buffer, size_t size)
{
    buffer->size += size;
    buffer->data[buffer->size] = '\0';
}

void buffer_append(struct buffer *buffer, const void *data, size_t size)
{
    char *space = buffer_reserve(buffer, size);
    if (!space || size == 0)
        return;
    memcpy(space, data, size);
    buffer_commit(buffer, size);
}

void buffer_append_text(struct buffer *buffer, const char *text)
{
    buffer_append(buffer, text, strlen(text));
}

void buffer_append_clipped(struct buffer *buffer, const char *text, size_t limit)
{
    size_t length = utf8_cut(text, strnlen(text, limit));
    buffer_append(buffer, text, length);
    buffer_append_text(buffer, text[length] ? "..." : "");
}

void buffer_append_char(struct buffer *buffer, char character)
{
    buffer_append(buffer, &character, 1);
}

int format_in_c_locale(char *to, size_t room, const char *format, va_list arguments)
{
    /* glibc returns its built-in object for "C", so this neither allocates nor fails. */
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    locale_t previous = uselocale(plain);
    va_list copy;
    va_copy(copy, arguments);
    int length = vsnprintf(to, room, format, copy);
    va_end(copy);
    uselocale(previous);
    freelocale(plain);
    return length;
}

void buffer_vprintf(struct buffer *buffer, const char *format, va_list arguments)
{
    size_t wanted = 128;
    for (char *space; (space = buffer_reserve(buffer, wanted));) {
        int length = format_in_c_locale(space, wanted + 1, format, arguments);
        if (length >= 0 && (size_t)length <= wanted) {
            buffer_commit(buffer, (size_t)length);
            return;
        }
        *space = '\0';
        buffer->failed = length < 0;
        wanted = (size_t)length;
    }
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(buffer, format, arguments);
    va_end(arguments);
}

void buffer_truncate(struct buffer *buffer, size_t size)
{
    if (size >= buffer->size)
        return;
    buffer->size = size;
    buffer->data[size] = '\0';
}

const char *buffer_text(const struct buffer *buffer)
{
    return buffer->data ? buffer->data : "";
}

char *buffer_take(struct buffer *buffer)
{
    char *text = buffer_reserve(buffer, 0) ? buffer->data : NULL;
    if (text)
        buffer->data = NULL;
    buffer_free(buffer);
    return text;
}

prof_status buffer_status(const struct buffer *buffer)
{
    return buffer->failed ? fail_no_memory() : PROF_OK;
}

void buffer_free(struct buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct buffer){0};
}
