/* Reads DWARF's encodings within bounds. After a failure every read gives 0, so callers check once, at the end. */
#pragma once
#include "unwind/elf_headers.h"

/* A module's bytes, as a walk may read them. */
struct module_view {
    struct memory *memory;
    const struct layout *layout;
    uintptr_t bias;
};

struct cursor {
    struct memory *memory;
    uintptr_t at;
    uintptr_t end;
    bool failed;
};

static inline void cursor_fail(struct cursor *cursor)
{
    cursor->failed = true;
    cursor->at = cursor->end;
}

/* From an address to the end of its segment. */
static inline struct cursor cursor_at(const struct module_view *module, uintptr_t address)
{
    const struct segment *segment = layout_find(module->layout, address - module->bias);
    return (struct cursor){module->memory, address, segment ? segment->end + module->bias : address, !segment};
}

static inline void cursor_skip(struct cursor *cursor, uint64_t size)
{
    if (size > cursor->end - cursor->at)
        cursor_fail(cursor);
    else
        cursor->at += size;
}

/* Moves past the next `size` bytes, and returns a cursor over just those. */
static inline struct cursor cursor_take(struct cursor *cursor, uint64_t size)
{
    uintptr_t start = cursor->at;
    cursor_skip(cursor, size);
    return (struct cursor){cursor->memory, cursor->failed ? cursor->at : start, cursor->at, cursor->failed};
}

/* A little-endian number of up to 8 bytes. */
static inline uint64_t cursor_unsigned(struct cursor *cursor, size_t size)
{
    uint64_t value = 0;
    if (size > cursor->end - cursor->at || !memory_read(cursor->memory, cursor->at, &value, size)) {
        cursor_fail(cursor);
        return 0;
    }
    cursor->at += size;
    return value;
}

static inline int64_t sign_extend(uint64_t value, size_t bits)
{
    return (int64_t)(value << (64 - bits)) >> (64 - bits);
}

static inline int64_t cursor_signed(struct cursor *cursor, size_t size)
{
    return sign_extend(cursor_unsigned(cursor, size), 8 * size);
}

static inline uint8_t cursor_byte(struct cursor *cursor)
{
    return (uint8_t)cursor_unsigned(cursor, 1);
}

uint64_t cursor_uleb(struct cursor *cursor);
int64_t cursor_sleb(struct cursor *cursor);

/* The DW_EH_PE_ encodings: a format in the low bits, and what the value is relative to in the high ones. */
enum pointer_encoding {
    POINTER_NATIVE = 0x00,
    POINTER_ULEB = 0x01,
    POINTER_U16 = 0x02,
    POINTER_U32 = 0x03,
    POINTER_U64 = 0x04,
    POINTER_SLEB = 0x09,
    POINTER_S16 = 0x0a,
    POINTER_S32 = 0x0b,
    POINTER_S64 = 0x0c,
    POINTER_FORMAT = 0x0f,
    POINTER_FROM_HERE = 0x10,
    POINTER_FROM_TABLE = 0x30,
};

/* Absolute, or relative to its own place; no other kind names code. */
uintptr_t cursor_pointer(struct cursor *cursor, uint8_t encoding);
