/* Numbers for people, the same in every locale. The text lives in the result: `format_count(n).text`. */
#pragma once
#include "base/buffer.h"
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

/* The same as format_value, but a small one keeps its fraction: 0.250, 12.5 ns. Not negative. */
struct value_text format_fraction(double value, enum unit unit);

/* "+1.20 ms", "-512 B" or "0"; and from old to new, "+12.3%", "new" or "gone". */
struct value_text format_change(double change, enum unit unit);
struct value_text format_relative_change(double old, double new);

static inline const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

/* Quoted if a shell would need that. */
void append_shell_word(struct buffer *out, const char *word);
