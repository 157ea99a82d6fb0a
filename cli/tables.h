/* The flags that shape the tables of `report` and `diff`. */
#pragma once
#include "cli/terminal.h"
#include "formats/text/text.h"

extern const struct flag callers_flag, callees_flag, sort_flag, limit_flag, full_names_flag;
#define TABLE_FLAGS &callers_flag, &callees_flag, &sort_flag, &limit_flag, &full_names_flag, &colour_flag

prof_status tables_read_flags(const struct arguments *arguments, bool to_standard_output, struct text_options *options);
