#include "formats/json.h"

#include <math.h>
#include <string.h>

static void begin_value(struct buffer *out, const char *key)
{
    /* The outermost value follows the '>' of its element; no value ends with any of these. */
    if (out->size > 0 && !strchr(">[{\n", out->data[out->size - 1]))
        buffer_append_char(out, ',');
    if (key)
        buffer_printf(out, "\"%s\":", key);
}

void json_open(struct buffer *out, const char *key, char bracket)
{
    begin_value(out, key);
    buffer_append_char(out, bracket);
}

void json_close(struct buffer *out, char bracket)
{
    buffer_append_char(out, bracket);
}

void json_new_line(struct buffer *out)
{
    begin_value(out, NULL);
    buffer_append_char(out, '\n');
}

/* A large profile is millions of numbers, and printf would take most of the time. */
void json_number(struct buffer *out, const char *key, uint64_t value)
{
    char digits[sizeof "18446744073709551615"];
    size_t first = sizeof digits;
    do {
        digits[--first] = (char)('0' + value % 10);
        value /= 10;
    } while (value > 0);
    begin_value(out, key);
    buffer_append(out, digits + first, sizeof digits - first);
}

void json_real(struct buffer *out, const char *key, double value)
{
    begin_value(out, key);
    if (isfinite(value))
        buffer_printf(out, "%.12g", value);
    else
        buffer_append_text(out, "null");
}

void json_bool(struct buffer *out, const char *key, bool value)
{
    begin_value(out, key);
    buffer_append_text(out, value ? "true" : "false");
}

void json_string(struct buffer *out, const char *key, const char *text)
{
    json_bytes(out, key, text, strlen(text));
}

void json_bytes(struct buffer *out, const char *key, const char *text, size_t length)
{
    begin_value(out, key);
    buffer_append_char(out, '"');
    for (size_t i = 0; i < length; i++) {
        unsigned char byte = (unsigned char)text[i];
        /* Without '<' there is no "</script>" or "<!--" to change where the element ends. */
        if (byte < ' ' || byte == '"' || byte == '\\' || byte == '<')
            buffer_printf(out, "\\u%04x", byte);
        else
            buffer_append_char(out, text[i]);
    }
    buffer_append_char(out, '"');
}
