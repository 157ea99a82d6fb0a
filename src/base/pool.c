#include "base/pool.h"

#include <stdalign.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "base/buffer.h"
#include "base/hash.h"

struct pool {
    UT_hash_handle hh;
    alignas(void *) char bytes[];
};

/* NOLINTNEXTLINE(readability-function-size): uthash's macros */
const void *pool_bytes(struct pool **pool, const void *bytes, size_t size)
{
    struct pool *entry = NULL;
    if (size > INT32_MAX)
        return NULL;
    HASH_FIND(hh, *pool, bytes, (unsigned)size, entry);
    if (entry)
        return entry->bytes;
    entry = malloc(sizeof *entry + size + 1);
    if (!entry)
        return NULL;
    memcpy(entry->bytes, bytes, size);
    entry->bytes[size] = '\0';
    HASH_ADD_KEYPTR(hh, *pool, entry->bytes, (unsigned)size, entry);
    if (HASH_WAS_ADDED(entry))
        return entry->bytes;
    free(entry);
    return NULL;
}

/* The length of the character at `text`, or 0 if it is cut short, overlong, a surrogate or out of range. */
static size_t decode_utf8(const unsigned char *text, size_t left, uint32_t *character)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    *character = text[0];
    if (text[0] < 0x80)
        return 1;
    size_t length = text[0] >= 0xf0 ? 4 : text[0] >= 0xe0 ? 3 : 2;
    if (text[0] < 0xc0 || text[0] > 0xf4 || length > left)
        return 0;
    *character &= 0x7fu >> length;
    for (size_t i = 1; i < length; i++) {
        if ((text[i] & 0xc0) != 0x80)
            return 0;
        *character = *character << 6 | (text[i] & 0x3fu);
    }
    bool surrogate = *character >= 0xd800 && *character <= 0xdfff;
    return *character < smallest[length] || *character > 0x10ffff || surrogate ? 0 : length;
}

bool is_utf8(const char *text, size_t length)
{
    uint32_t character;
    for (size_t size = 1; length > 0 && size > 0; text += size, length -= size)
        size = decode_utf8((const unsigned char *)text, length, &character);
    return length == 0;
}

static bool is_control(uint32_t character)
{
    return character < 0x20 || (character >= 0x7f && character <= 0x9f) || character == 0x2028 || character == 0x2029;
}

static void append_cleaned(struct buffer *out, const char *text, size_t length)
{
    for (size_t at = 0; at < length;) {
        uint32_t character;
        size_t size = decode_utf8((const unsigned char *)text + at, length - at, &character);
        if (size == 0)
            buffer_append_text(out, "\xef\xbf\xbd");
        else if (is_control(character))
            buffer_append_char(out, ' ');
        else
            buffer_append(out, text + at, size);
        at += size ? size : 1;
    }
}

static bool is_plain_ascii(const char *text, size_t length)
{
    for (size_t i = 0; i < length; i++)
        if (text[i] < ' ' || text[i] > '~')
            return false;
    return true;
}

const char *pool_text(struct pool **pool, const char *text, size_t length)
{
    if (is_plain_ascii(text, length))
        return pool_bytes(pool, text, length);
    struct buffer cleaned = {0};
    append_cleaned(&cleaned, text, length);
    const char *copy = cleaned.failed ? NULL : pool_bytes(pool, buffer_text(&cleaned), cleaned.size);
    buffer_free(&cleaned);
    return copy;
}

void pool_free(struct pool **pool)
{
    struct pool *entry = *pool;
    HASH_CLEAR(hh, *pool);
    while (entry) {
        struct pool *next = entry->hh.next;
        free(entry);
        entry = next;
    }
}
