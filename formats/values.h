/* Numbers for people, the same in every locale. The text lives in the result: `format_count(n).text`. */
#pragma once
#include "model/profile.h"

struct value_text {
    char text[32];
};

struct value_text format_count(uint64_t count); /* 1,234,567 */
struct value_text format_duration(uint64_t ns); /* 870 ns, 12.3 us, 4.56 ms, 789 s */
struct value_text format_bytes(uint64_t bytes); /* 512 B, 1.50 KiB, 23.4 MiB */
struct value_text format_value(uint64_t value, enum unit unit);

/* 14:03:20.512 UTC */
struct value_text format_time_of_day(uint64_t unix_ns);

/* 12.3%. Of a whole of 0, 0.0%. */
struct value_text format_percent(uint64_t part, uint64_t whole);

/* From old to new: "+1.20 ms", "-512 B" or "0"; and "+12.3%", "new" or "gone". */
struct value_text format_change(uint64_t old, uint64_t new, enum unit unit);
struct value_text format_relative_change(uint64_t old, uint64_t new);

static inline const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}
