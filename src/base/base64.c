#include "base/base64.h"

#include <string.h>

static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

void buffer_append_base64(struct buffer *out, const void *data, size_t size)
{
    const unsigned char *bytes = data;
    size_t length = (size + 2) / 3 * 4;
    char *to = buffer_reserve(out, length);
    if (!to)
        return;
    for (size_t at = 0; at < size; at += 3) {
        uint32_t bits = 0;
        for (size_t byte = 0; byte < 3; byte++)
            bits = bits << 8 | (at + byte < size ? bytes[at + byte] : 0u);
        for (size_t digit = 0; digit < 4; digit++)
            *to++ = (char)(at + digit <= size ? digits[bits >> (18 - 6 * digit) & 63] : '=');
    }
    buffer_commit(out, length);
}

bool buffer_append_from_base64(struct buffer *out, const char *text, size_t length)
{
    uint32_t bits = 0, count = 0;
    for (size_t i = 0; i < length; i++) {
        const char *digit = memchr(digits, text[i], sizeof digits - 1);
        if (!digit && (!text[i] || !strchr("= \t\r\n", text[i])))
            return false;
        if (!digit)
            continue;
        bits = bits << 6 | (uint32_t)(digit - digits);
        count += 6;
        if (count >= 8) {
            count -= 8;
            buffer_append_char(out, (char)(bits >> count));
        }
    }
    return true;
}
