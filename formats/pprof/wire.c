#include "formats/pprof/wire.h"

#include <string.h>

enum wire_type {
    WIRE_VARINT = 0,
    WIRE_64_BITS = 1,
    WIRE_DELIMITED = 2,
    WIRE_32_BITS = 5,
};

#define MAX_VARINT_SIZE 10

static size_t encode_varint(uint8_t *to, uint64_t value)
{
    size_t size = 0;
    for (; value >= 0x80; value >>= 7)
        to[size++] = (uint8_t)(value | 0x80);
    to[size++] = (uint8_t)value;
    return size;
}

static size_t encode_number(uint8_t *to, unsigned field, uint64_t value)
{
    if (value == 0)
        return 0;
    size_t size = encode_varint(to, field << 3 | WIRE_VARINT);
    return size + encode_varint(to + size, value);
}

void wire_put_varint(struct buffer *out, uint64_t value)
{
    char *space = buffer_reserve(out, MAX_VARINT_SIZE);
    if (space)
        buffer_commit(out, encode_varint((uint8_t *)space, value));
}

void wire_put_number(struct buffer *out, unsigned field, uint64_t value)
{
    uint8_t bytes[2 * MAX_VARINT_SIZE];
    buffer_append(out, bytes, encode_number(bytes, field, value));
}

void wire_put_bytes(struct buffer *out, unsigned field, const void *data, size_t size)
{
    wire_put_varint(out, field << 3 | WIRE_DELIMITED);
    wire_put_varint(out, size);
    buffer_append(out, data, size);
}

void wire_put_message(struct buffer *out, unsigned field, struct buffer *message)
{
    out->failed |= message->failed;
    wire_put_bytes(out, field, message->data, message->size);
    buffer_truncate(message, 0);
}

void wire_put_numbers(struct buffer *out, unsigned field, const uint64_t *numbers, unsigned count)
{
    uint8_t bytes[16 * (1 + MAX_VARINT_SIZE)];
    size_t size = 0;
    for (unsigned i = 1; i < count; i++)
        size += encode_number(bytes + size, i, numbers[i]);
    wire_put_bytes(out, field, bytes, size);
}

void source_fail(struct source *source, const uint8_t *place, const char *format, ...)
{
    if (source->status != PROF_OK)
        return;
    struct buffer cause = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&cause, format, arguments);
    va_end(arguments);
    source->status = fail(PROF_ERR_INVALID, "byte %td%s: %s", place - source->start,
                          source->unpacked ? " of the unpacked data" : "", buffer_text(&cause));
    buffer_free(&cause);
}

void source_fail_no_memory(struct source *source)
{
    if (source->status == PROF_OK)
        source->status = fail_no_memory();
}

bool wire_next_varint(struct source *source, struct span *rest, uint64_t *value)
{
    if (rest->at == rest->end || source->status != PROF_OK)
        return false;
    const uint8_t *at = rest->at;
    uint64_t bits = 0;
    for (unsigned shift = 0; shift < 64 && at < rest->end; shift += 7) {
        bits |= (uint64_t)(*at & 0x7f) << shift;
        if (*at++ < 0x80) {
            rest->at = at;
            *value = bits;
            return true;
        }
    }
    source_fail(source, rest->at, "a number has no end; the file is damaged or cut short");
    return false;
}

static bool take_bytes(struct span *rest, uint64_t size, struct span *bytes)
{
    if (size > (uint64_t)(rest->end - rest->at))
        return false;
    *bytes = (struct span){rest->at, rest->at + size};
    rest->at = bytes->end;
    return true;
}

static bool take_content(struct source *source, struct span *rest, uint64_t type, struct field *field)
{
    uint64_t size = type == WIRE_64_BITS ? 8 : 4;
    if (type == WIRE_VARINT) {
        field->bytes.at = rest->at;
        bool whole = wire_next_varint(source, rest, &field->value);
        field->bytes.end = rest->at;
        return whole;
    }
    if (type == WIRE_DELIMITED && !wire_next_varint(source, rest, &size))
        return false;
    return take_bytes(rest, size, &field->bytes);
}

bool wire_next_field(struct source *source, struct span *rest, struct field *field)
{
    const uint8_t *place = rest->at;
    uint64_t tag;
    if (!wire_next_varint(source, rest, &tag))
        return false;
    uint64_t type = tag & 7;
    *field = (struct field){.number = tag >> 3, .delimited = type == WIRE_DELIMITED};
    if (field->number == 0 || (type > WIRE_DELIMITED && type != WIRE_32_BITS))
        source_fail(source, place, "this is no field of a pprof profile; the file is damaged");
    else if (!take_content(source, rest, type, field))
        source_fail(source, place, "a field runs past the end; the file is damaged or cut short");
    return source->status == PROF_OK;
}

void wire_get_numbers(struct source *source, struct span message, uint64_t *numbers, unsigned count)
{
    memset(numbers, 0, count * sizeof *numbers);
    for (struct field field; wire_next_field(source, &message, &field);) {
        if (field.number < count)
            numbers[field.number] = field.value;
    }
}
