/* One option's value: from text, to text, and in and out of its field. */
#pragma once
#include "options/table.h"

/* Whichever the option's type uses. */
struct option_value {
    const char *text; /* borrowed */
    uint64_t number;
};

/* `fields` is a struct settings or, for an option that has a field there, a prof_options. */
struct option_value value_load(const void *fields, const struct option_row *option);
void value_store(void *fields, const struct option_row *option, struct option_value value);

/* The error says what is valid, and the nearest valid word. */
prof_status value_parse(const struct option_row *option, const char *text, struct option_value *value);

/* Checks a value that came as a field, not as text. */
prof_status value_check(const struct option_row *option, struct option_value value);

void value_append(struct buffer *out, const struct option_row *option, struct option_value value);
