/* The lines of an INI file. Only those of our section have to make sense, since the rest may be the application's. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/log.h"
#include "base/nearest.h"
#include "base/text.h"
#include "base/words.h"
#include "options/config.h"

#define SECTION "prof"

struct config_parser {
    const char *name;
    struct settings *settings;
    struct word rest; /* of the file */
    struct word line; /* trimmed */
    char section[64];
    unsigned line_number;
    bool has_settings;
    unsigned stray_line; /* the first that looks like ours, but is outside our section */
};

static struct word after(struct word text, size_t count)
{
    return (struct word){text.start + count, text.length - count};
}

/* The length if there is none. */
static size_t index_of_any(struct word text, const char *characters)
{
    size_t index = 0;
    while (index < text.length && !strchr(characters, text.start[index]))
        index++;
    return index;
}

static bool is_comment(struct word text)
{
    return word_starts_with(text, ";") || word_starts_with(text, "#");
}

/* A byte-order mark may start any line, where files were joined. */
static void next_line(struct config_parser *parser)
{
    while (word_starts_with(parser->rest, BYTE_ORDER_MARK))
        parser->rest = after(parser->rest, strlen(BYTE_ORDER_MARK));
    size_t length = index_of_any(parser->rest, "\r\n");
    parser->line = word_trimmed(parser->rest.start, length);
    parser->line_number++;
    parser->rest = after(parser->rest, length);
    if (parser->rest.length > 0)
        parser->rest = after(parser->rest, word_starts_with(parser->rest, "\r\n") ? 2 : 1);
}

/* A comment starts after a blank, so that a URL or a name may hold "#" and ";". */
static struct word without_comment(struct word text)
{
    for (size_t index = 1; index < text.length; index++)
        if (strchr(BLANKS, text.start[index - 1]) && is_comment(after(text, index)))
            return word_trimmed(text.start, index);
    return word_trimmed(text.start, text.length);
}

static prof_status take_quoted(struct word text, const char *closing, struct word *value)
{
    const char *end = memmem(text.start, text.length, closing, strlen(closing));
    if (!end)
        return fail(PROF_ERR_INVALID, "has no closing quote");
    *value = (struct word){text.start, (size_t)(end - text.start)};
    struct word rest = after(text, value->length + strlen(closing));
    rest = word_trimmed(rest.start, rest.length);
    if (rest.length > 0 && !is_comment(rest))
        return fail(PROF_ERR_INVALID, "goes on after its closing quote: put the whole of it in one pair of quotes");
    return PROF_OK;
}

/* Word processors and chat programs curl quotes. */
static prof_status take_value(struct word text, struct word *value)
{
    static const char *const quotes[][2] = {{"\"", "\""}, {"'", "'"}, {"\u201c", "\u201d"}, {"\u2018", "\u2019"}};
    struct word trimmed = word_trimmed(text.start, text.length);
    for (size_t index = 0; index < ARRAY_LENGTH(quotes); index++)
        if (word_starts_with(trimmed, quotes[index][0]))
            return take_quoted(after(trimmed, strlen(quotes[index][0])), quotes[index][1], value);
    *value = without_comment(text);
    return PROF_OK;
}

static prof_status store(const struct config_parser *parser, const struct option_row *option, struct word value)
{
    /* This is how a drop-in takes a text back. */
    if (value.length == 0 && option_is_text(option)) {
        settings_unset(parser->settings, option);
        return PROF_OK;
    }
    char *text = strndup(value.start, value.length);
    if (!text)
        return fail_no_memory();
    prof_status status =
        settings_set(parser->settings, option, text, (struct origin){ORIGIN_FILE, parser->name, parser->line_number});
    free(text);
    return status;
}

static prof_status read_setting(const struct config_parser *parser, const char *key)
{
    size_t separator = index_of_any(parser->line, "=:");
    /* The line is not quoted back, since it may hold a secret. */
    if (separator == parser->line.length)
        return fail(PROF_ERR_INVALID, "The line that starts with \"%.*s\" has no \"=\": write it as key = value",
                    (int)strcspn(key, BLANKS), key);
    const struct option_row *option;
    prof_status status = option_find(key, &option);
    if (status != PROF_OK)
        return status;
    struct word value;
    status = take_value(after(parser->line, separator + 1), &value);
    if (status != PROF_OK)
        return fail(status, "The value of %s %s", option->key, prof_last_error());
    return store(parser, option, value);
}

static bool looks_like_ours(const char *section, const char *key)
{
    struct nearest nearest = {.word = section};
    nearest_offer(&nearest, SECTION);
    if (section[0] != '\0' && !nearest.best && strncasecmp(section, SECTION, strlen(SECTION)) != 0)
        return false;
    FOR_EACH_OPTION(option)
        if (word_is(word_of(key), option->key))
            return true;
    return false;
}

static prof_status read_line(struct config_parser *parser)
{
    struct word line = parser->line;
    if (line.length == 0 || is_comment(line))
        return PROF_OK;
    if (word_starts_with(line, "[")) {
        size_t end = index_of_any(line, "]");
        /* Otherwise "[prof ; see [1]" would start some other section, and hide our settings. */
        const char *comment = memchr(line.start, ';', end);
        if (comment && strchr(BLANKS, comment[-1]))
            end = line.length;
        snprintf(parser->section, sizeof parser->section, "%.*s", (int)end - 1, line.start + 1);
        return end < line.length ? PROF_OK : fail(PROF_ERR_INVALID, "The section's name has no closing \"]\"");
    }
    struct word name = word_trimmed(line.start, index_of_any(line, "=:;"));
    char key[200];
    snprintf(key, sizeof key, "%.*s", (int)name.length, name.start);
    if (word_is(word_of(parser->section), SECTION)) {
        parser->has_settings = true;
        return read_setting(parser, key);
    }
    if (parser->stray_line == 0 && looks_like_ours(parser->section, key))
        parser->stray_line = parser->line_number;
    return PROF_OK;
}

prof_status config_parse(const char *bytes, size_t size, const char *name, struct settings *settings)
{
    if (memchr(bytes, '\0', size))
        return fail(PROF_ERR_INVALID, "%s:1: The file contains NUL bytes, so it may be UTF-16: save it as UTF-8", name);
    struct config_parser parser = {.name = name, .settings = settings, .rest = {bytes, size}};
    while (parser.rest.length > 0) {
        next_line(&parser);
        prof_status status = read_line(&parser);
        if (status != PROF_OK)
            return fail(status, "%s:%u: %s", name, parser.line_number, prof_last_error());
    }
    if (!parser.has_settings && parser.stray_line != 0)
        log_message(PROF_LOG_WARNING, "%s:%u: This setting is ignored, since it is not in a [" SECTION "] section",
                    name, parser.stray_line);
    return PROF_OK;
}
