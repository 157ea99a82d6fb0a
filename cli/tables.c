#include "cli/tables.h"

#include <stdlib.h>
#include <string.h>

const struct flag callers_flag = {
    .name = "callers",
    .placeholder = "FUNCTION",
    .help = "show this function's callers and callees",
};
const struct flag callees_flag = {.name = "callees", .placeholder = "FUNCTION", .help = "the same as --callers"};
const struct flag sort_flag = {
    .name = "sort", .letter = 's', .placeholder = "ORDER", .help = "self, total, calls or name"};
const struct flag limit_flag = {.name = "limit", .letter = 'n', .placeholder = "N|all", .help = "rows in each table"};
const struct flag full_names_flag = {.name = "full-names", .help = "don't shorten long C++ names"};

static prof_status parse_limit(const char *text, size_t *limit)
{
    if (strcmp(text, "all") == 0) {
        *limit = TEXT_NO_LIMIT;
        return PROF_OK;
    }
    *limit = strtoul(text, NULL, 10);
    if (text[strspn(text, "0123456789")] != '\0' || *limit == 0)
        return fail(PROF_ERR_INVALID, "--limit is a whole number from 1, or 'all', not '%s'", text);
    return PROF_OK;
}

prof_status tables_read_flags(const struct arguments *arguments, bool to_standard_output, struct text_options *options)
{
    const char *callers = flag_value(arguments, &callers_flag), *callees = flag_value(arguments, &callees_flag);
    if (callers && callees)
        return fail(PROF_ERR_INVALID, "Give only one of --callers and --callees; each shows both lists");
    options->function = callers ? callers : callees;
    const char *sort = flag_value(arguments, &sort_flag);
    const char *limit = flag_value(arguments, &limit_flag);
    options->full_names = flag_value(arguments, &full_names_flag) != NULL;
    prof_status status = choose_colour(arguments, to_standard_output, &options->colour);
    if (status == PROF_OK && sort)
        status = text_parse_sort(sort, &options->sort);
    if (status == PROF_OK && limit)
        status = parse_limit(limit, &options->limit);
    return status;
}
