#include "options/quantity.h"

#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "base/units.h"

#define MAX_DECIMALS 18

__extension__ typedef unsigned __int128 wide;

struct quantity_unit {
    uint64_t factor;   /* 0 ends a list */
    const char *names; /* with commas; the first is the one that we write */
};

static const struct quantity_unit counts[] = {{1, ""}, {0}};
static const struct quantity_unit rates[] = {{1, ",Hz"}, {1000, "kHz,k"}, {0}};
static const struct quantity_unit sizes[] = {
    {UINT64_C(1) << 40, "TiB,Ti,T"},
    {1 << 30, "GiB,Gi,G"},
    {1 << 20, "MiB,Mi,M"},
    {1 << 10, "KiB,Ki,K"},
    {1, ",B,byte,bytes"},
    {1000000000, "GB"},
    {1000000, "MB"},
    {1000, "kB"},
    {0},
};
static const struct quantity_unit durations[] = {
    {86400 * NS_PER_S, "d,day,days"},
    {3600 * NS_PER_S, "h,hr,hour,hours"},
    {60 * NS_PER_S, "m,min,mins,minute,minutes"},
    {NS_PER_S, "s,sec,secs,second,seconds"},
    {1000000, "ms,msec,millisecond,milliseconds"},
    {1000, "us,usec,\u00b5s,\u03bcs"},
    {1, "ns,nsec"},
    {0},
};
static const struct quantity_unit *const units_of[] = {counts, rates, sizes, durations};

struct decimal {
    uint64_t whole; /* stops at UINT64_MAX */
    uint64_t fraction, scale;
};

static uint64_t saturated(wide value)
{
    return value > UINT64_MAX ? UINT64_MAX : (uint64_t)value;
}

static bool starts_with_digit(struct word text)
{
    return text.length > 0 && is_digit(text.start[0]);
}

static char take(struct word *text)
{
    text->length--;
    return *text->start++;
}

static bool take_decimal(struct word *text, struct decimal *number)
{
    *number = (struct decimal){.scale = 1};
    bool has_whole = starts_with_digit(*text);
    while (starts_with_digit(*text))
        number->whole = saturated((wide)number->whole * 10 + (unsigned)(take(text) - '0'));
    if (text->length == 0 || text->start[0] != '.')
        return has_whole;
    take(text);
    for (int decimals = 0; starts_with_digit(*text); decimals++) {
        if (decimals == MAX_DECIMALS)
            return false;
        number->fraction = number->fraction * 10 + (unsigned)(take(text) - '0');
        number->scale *= 10;
    }
    return number->scale > 1;
}

/* 0 if there is no such unit. */
static uint64_t take_unit(struct word *text, enum quantity kind)
{
    const char *start = text->start;
    while (text->length > 0 && !starts_with_digit(*text))
        take(text);
    struct word name = word_trimmed(start, (size_t)(text->start - start));
    for (const struct quantity_unit *unit = units_of[kind]; unit->factor; unit++)
        for (const char *names = unit->names; names;)
            if (words_match(name, word_next(&names)))
                return unit->factor;
    return 0;
}

bool quantity_parse(enum quantity kind, struct word text, uint64_t *value)
{
    *value = 0;
    do {
        struct decimal number;
        uint64_t factor = take_decimal(&text, &number) ? take_unit(&text, kind) : 0;
        /* "1.000" of a plain count is a thousand to half of the world. */
        if (factor == 0 || (factor == 1 && number.scale > 1))
            return false;
        *value = saturated(*value + (wide)number.whole * factor + (wide)number.fraction * factor / number.scale);
    } while (kind == QUANTITY_DURATION && text.length > 0);
    return text.length == 0;
}

void quantity_append(struct buffer *out, enum quantity kind, uint64_t value)
{
    const struct quantity_unit *unit = units_of[kind];
    while (value % unit->factor != 0)
        unit++;
    buffer_printf(out, "%" PRIu64 "%.*s", value / unit->factor, (int)strcspn(unit->names, ","), unit->names);
}
