#include "unwind/cursor.h"

static uint64_t read_leb(struct cursor *cursor, bool is_signed)
{
    uint64_t value = 0;
    for (size_t shift = 0; shift < 64; shift += 7) {
        uint8_t byte = cursor_byte(cursor);
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (!(byte & 0x80))
            return is_signed && shift + 7 < 64 ? (uint64_t)sign_extend(value, shift + 7) : value;
    }
    cursor_fail(cursor);
    return 0;
}

uint64_t cursor_uleb(struct cursor *cursor)
{
    return read_leb(cursor, false);
}

int64_t cursor_sleb(struct cursor *cursor)
{
    return (int64_t)read_leb(cursor, true);
}

static uint64_t read_format(struct cursor *cursor, uint8_t format)
{
    switch (format) {
    case POINTER_S32:
        return (uint64_t)cursor_signed(cursor, 4);
    case POINTER_U32:
        return cursor_unsigned(cursor, 4);
    case POINTER_S16:
        return (uint64_t)cursor_signed(cursor, 2);
    case POINTER_U16:
        return cursor_unsigned(cursor, 2);
    case POINTER_NATIVE:
    case POINTER_U64:
    case POINTER_S64:
        return cursor_unsigned(cursor, 8);
    case POINTER_ULEB:
    case POINTER_SLEB:
        return read_leb(cursor, format == POINTER_SLEB);
    default:
        cursor_fail(cursor);
        return 0;
    }
}

uintptr_t cursor_pointer(struct cursor *cursor, uint8_t encoding)
{
    uintptr_t here = cursor->at;
    uintptr_t value = read_format(cursor, encoding & POINTER_FORMAT);
    int base = encoding & ~POINTER_FORMAT;
    if (base == POINTER_FROM_HERE)
        return here + value;
    if (base != 0)
        cursor_fail(cursor);
    return value;
}
