/* The value of the option `format`. */
#pragma once
#include "formats/format.h"

struct format_list {
    const struct format *items[FORMAT_COUNT];
    size_t count;
};

/* Reads names with commas between, such as "text,html". A repeated format counts once. */
prof_status format_list_parse(const char *text, struct format_list *list);
