#include "cli/compare/json_text.h"

#include <string.h>

#include "base/array.h"
#include "base/buffer.h"
#include "base/text.h"
#include "base/words.h"

static size_t non_number_length(const char *text)
{
    static const char *const words[] = {"NaN", "-NaN", "Infinity", "-Infinity"};
    for (size_t i = 0; i < ARRAY_LENGTH(words); i++) {
        if (starts_with(text, words[i]))
            return strlen(words[i]);
    }
    return 0;
}

/* Each becomes an empty array of the same width, which keeps the places in errors right. Whether all is closed. */
static bool blank_non_numbers(char *text)
{
    bool in_string = false;
    ptrdiff_t depth = 0;
    for (char *at = text; *at; at++) {
        if (*at == '"')
            in_string = !in_string;
        if (in_string) {
            at += at[0] == '\\' && at[1];
            continue;
        }
        size_t length = *at == 'N' || *at == 'I' || *at == '-' ? non_number_length(at) : 0;
        if (length > 0) {
            memset(at, ' ', length);
            at[0] = '[';
            at[1] = ']';
        }
        depth += (*at == '[' || *at == '{') - (*at == ']' || *at == '}');
    }
    return !in_string && depth <= 0;
}

static prof_status fail_at(const char *text, const char *place, const char *problem)
{
    size_t line = 1;
    const char *line_start = text;
    for (const char *at = text; at < place; at++) {
        if (*at == '\n') {
            line++;
            line_start = at + 1;
        }
    }
    return fail(PROF_ERR_INVALID, "line %zu, column %td: %s", line, place - line_start + 1, problem);
}

/* The usual mistakes are a program's table, saved with >, and a profile. */
static prof_status check_opening(const char *text, size_t size)
{
    const char *start = text + byte_order_mark_length(text);
    start += strspn(start, BLANKS);
    if (start == text + size)
        return fail(PROF_ERR_INVALID, "it is empty");
    if (starts_with(text, "\xff\xfe") || starts_with(text, "\xfe\xff"))
        return fail(PROF_ERR_INVALID, "it is UTF-16. Convert it with: iconv -f UTF-16 -t UTF-8");
    if (*start != '{' && *start != '[')
        return fail(PROF_ERR_INVALID,
                    "it is not JSON. A benchmark program writes that with --json FILE, or Google's with "
                    "--benchmark_out=FILE. To compare two profiles, use prof diff");
    return PROF_OK;
}

static prof_status parse_in_place(char *text, size_t size, cJSON **root)
{
    if (check_opening(text, size) != PROF_OK)
        return PROF_ERR_INVALID;
    if (strlen(text) < size)
        return fail_at(text, text + strlen(text), "this is not JSON, which has no zero bytes");
    bool is_closed = blank_non_numbers(text);
    const char *end = text;
    *root = cJSON_ParseWithOpts(text, &end, true);
    if (*root)
        return PROF_OK;
    return fail_at(text, end, is_closed ? "this is not valid JSON" : "this is not valid JSON; was it cut short?");
}

prof_status json_text_parse(const char *text, size_t size, cJSON **root)
{
    *root = NULL;
    struct buffer copy = {0};
    buffer_append(&copy, text, size);
    buffer_append_char(&copy, '\0');
    prof_status status = copy.failed ? fail_no_memory() : parse_in_place(copy.data, size, root);
    buffer_free(&copy);
    return status;
}
