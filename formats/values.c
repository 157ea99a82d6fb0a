#include "formats/values.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/array.h"
#include "base/error.h"

/* Only integers are ever formatted here, which keeps the locale out. */
PRINTF_LIKE(1) static struct value_text text_of(const char *format, ...)
{
    struct value_text value;
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(value.text, sizeof value.text, format, arguments);
    va_end(arguments);
    return value;
}

struct value_text format_count(uint64_t count)
{
    struct value_text digits = text_of("%" PRIu64, count), grouped = {{0}};
    char *to = grouped.text;
    for (size_t i = 0, length = strlen(digits.text); i < length; i++) {
        if (i > 0 && (length - i) % 3 == 0)
            *to++ = ',';
        *to++ = digits.text[i];
    }
    return grouped;
}

static struct value_text three_digits(double amount, const char *unit)
{
    uint64_t hundredths = (uint64_t)(amount * 100 + 0.5), tenths = (uint64_t)(amount * 10 + 0.5);
    if (hundredths < 1000)
        return text_of("%" PRIu64 ".%02" PRIu64 " %s", hundredths / 100, hundredths % 100, unit);
    if (tenths < 1000)
        return text_of("%" PRIu64 ".%" PRIu64 " %s", tenths / 10, tenths % 10, unit);
    return text_of("%s %s", format_count((uint64_t)(amount + 0.5)).text, unit);
}

static struct value_text scaled(uint64_t value, double step, const char *const *units, size_t unit_count)
{
    if (value < 1000)
        return text_of("%" PRIu64 " %s", value, units[0]);
    double amount = (double)value;
    size_t unit = 0;
    for (; amount >= 999.5 && unit + 1 < unit_count; unit++)
        amount /= step;
    return three_digits(amount, units[unit]);
}

struct value_text format_duration(uint64_t ns)
{
    static const char *const units[] = {"ns", "us", "ms", "s"};
    return scaled(ns, 1000, units, ARRAY_LENGTH(units));
}

struct value_text format_bytes(uint64_t bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB"};
    return scaled(bytes, 1024, units, ARRAY_LENGTH(units));
}

static struct value_text format_whole(uint64_t value, enum unit unit)
{
    return unit == UNIT_NANOSECONDS ? format_duration(value)
           : unit == UNIT_BYTES     ? format_bytes(value)
                                    : format_count(value);
}

struct value_text format_value(uint64_t value, enum unit unit)
{
    return unit == UNIT_BILLIONTHS ? format_fraction((double)value, unit) : format_whole(value, unit);
}

static struct value_text format_share(double share)
{
    if (share >= 1000)
        return text_of("%sx", format_count(share < 0x1p63 ? (uint64_t)share : INT64_MAX).text);
    uint64_t tenths = (uint64_t)(share * 1000 + 0.5);
    return text_of("%" PRIu64 ".%" PRIu64 "%%", tenths / 10, tenths % 10);
}

struct value_text format_percent(uint64_t part, uint64_t whole)
{
    return format_share(whole ? (double)part / (double)whole : 0);
}

struct value_text format_fraction(double value, enum unit unit)
{
    static const char *const suffixes[] = {[UNIT_COUNT] = "", [UNIT_NANOSECONDS] = " ns", [UNIT_BYTES] = " B"};
    if (unit == UNIT_BILLIONTHS) {
        value /= BILLION;
        unit = UNIT_COUNT;
    }
    if (value >= 99.95 || value == (double)(uint64_t)value)
        return format_whole(value < 0x1p63 ? (uint64_t)(value + 0.5) : INT64_MAX, unit);
    int decimals = 1;
    uint64_t shift = 10;
    for (; value * (double)shift < 99.5 && decimals < 12; decimals++)
        shift *= 10;
    uint64_t digits = (uint64_t)(value * (double)shift + 0.5);
    return text_of("%" PRIu64 ".%0*" PRIu64 "%s", digits / shift, decimals, digits % shift, suffixes[unit]);
}

struct value_text format_change(double change, enum unit unit)
{
    if (change == 0)
        return text_of("0");
    return text_of("%c%s", change > 0 ? '+' : '-', format_fraction(fabs(change), unit).text);
}

struct value_text format_relative_change(double old, double new)
{
    if (old == new)
        return format_share(0);
    if (old == 0 || new == 0)
        return text_of("%s", new > 0 ? "new" : "gone");
    return text_of("%c%s", new > old ? '+' : '-', format_share(fabs(new - old) / old).text);
}

struct value_text format_time_of_day(uint64_t unix_ns)
{
    unsigned ms = (unsigned)(unix_ns / 1000000 % (24 * 3600 * 1000));
    struct value_text time;
    snprintf(time.text, sizeof time.text, "%02u:%02u:%02u.%03u UTC", ms / 3600000, ms / 60000 % 60, ms / 1000 % 60,
             ms % 1000);
    return time;
}

void append_shell_word(struct buffer *out, const char *word)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789%+,-./:=@_";
    const char *quote = *word && !word[strspn(word, plain)] ? "" : "'";
    buffer_append_text(out, quote);
    for (; *word; word++)
        buffer_append(out, *word == '\'' ? "'\\''" : word, *word == '\'' ? 4 : 1);
    buffer_append_text(out, quote);
}
