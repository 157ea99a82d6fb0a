#include "formats/readers/text_file.h"

#include <stdio.h>
#include <string.h>

#include "base/pool.h"
#include "base/text.h"
#include "formats/values.h"

bool text_file_next(struct text_file *file, struct word *line)
{
    if (file->at == file->end)
        return false;
    const char *end = file->at;
    unsigned char seen = 0;
    for (; end < file->end && *end != '\n' && *end != '\r'; end++)
        seen |= (unsigned char)*end;
    *line = word_between(file->at, end);
    file->line_number++;
    if (seen >= 0x80 && !file->first_not_utf8 && !is_utf8(line->start, line->length))
        file->first_not_utf8 = file->line_number;
    file->at = end + (end < file->end) + (file->end - end > 1 && end[0] == '\r' && end[1] == '\n');
    take_prefix(line, BYTE_ORDER_MARK);
    while (line->length > 0 && is_blank(line->start[line->length - 1]))
        line->length--;
    return true;
}

/* The kernel cuts a thread's name at any byte, and paths need have no encoding, so this is no cause to refuse. */
static void note_encoding(const struct text_file *file)
{
    char note[200];
    snprintf(note, sizeof note,
             "The file is not UTF-8, first at line %zu. Such bytes show as \xef\xbf\xbd, and names that differ only in "
             "them count as one. iconv can convert the file.",
             file->first_not_utf8);
    profile_note_on(file->profile, NOTE_NAMES, note);
}

prof_status text_file_read(const void *bytes, size_t size, const char *name,
                           prof_status (*read)(struct text_file *file), prof_profile **profile)
{
    *profile = NULL;
    struct text_file file = text_file_of(bytes, size);
    const char *zero = memchr(file.at, '\0', size);
    if (zero)
        return fail(PROF_ERR_INVALID,
                    "%s: byte %td: binary data that is neither pprof nor a text format that prof reads", name,
                    zero - file.at);
    file.profile = profile_create();
    prof_status status = file.profile ? read(&file) : PROF_ERR_NOMEM;
    if (status == PROF_OK && file.first_not_utf8)
        note_encoding(&file);
    if (status == PROF_OK)
        status = profile_status(file.profile);
    buffer_free(&file.scratch);
    if (status == PROF_OK) {
        *profile = file.profile;
        return PROF_OK;
    }
    prof_profile_free(file.profile);
    if (file.line_number)
        return fail(status, "%s:%zu: %s", name, file.line_number, prof_last_error());
    return fail(status, "%s: %s", name, prof_last_error());
}

prof_status text_file_name(struct text_file *file, struct word text, const char **name)
{
    *name = "";
    if (text.length > READ_MAX_NAME_BYTES)
        return fail(PROF_ERR_INVALID, "a name is longer than the limit of %s bytes",
                    format_count(READ_MAX_NAME_BYTES).text);
    buffer_truncate(&file->scratch, 0);
    if (text.length > 0)
        buffer_append(&file->scratch, text.start, text.length);
    *name = profile_string(file->profile, buffer_text(&file->scratch));
    return buffer_status(&file->scratch);
}

prof_status text_file_check_size(const struct text_file *file, size_t depth)
{
    if (depth > READ_MAX_DEPTH)
        return fail(PROF_ERR_INVALID, "the stack is deeper than the limit of %s frames",
                    format_count(READ_MAX_DEPTH).text);
    if (file->profile->node_count > READ_MAX_NODES)
        return fail(PROF_ERR_INVALID, "the tree of stacks has more than the limit of %s nodes",
                    format_count(READ_MAX_NODES).text);
    return profile_status(file->profile);
}

struct word take_token(struct word *text)
{
    const char *start = text->start, *end = word_end(*text);
    while (start < end && is_blank(*start))
        start++;
    const char *after = start;
    while (after < end && !is_blank(*after))
        after++;
    *text = word_between(after, end);
    return word_between(start, after);
}

struct word take_last_token(struct word *text)
{
    const char *end = word_end(*text);
    while (end > text->start && is_blank(end[-1]))
        end--;
    const char *start = end;
    while (start > text->start && !is_blank(start[-1]))
        start--;
    *text = word_between(text->start, start);
    return word_between(start, end);
}

struct word take_until(struct word *text, char separator)
{
    const char *found = memchr(text->start, separator, text->length), *end = word_end(*text);
    struct word first = word_between(text->start, found ? found : end);
    *text = word_between(found ? found + 1 : end, end);
    return first;
}

bool take_prefix(struct word *text, const char *prefix)
{
    bool found = word_starts_with(*text, prefix);
    if (found)
        *text = word_between(text->start + strlen(prefix), word_end(*text));
    return found;
}

bool take_suffix(struct word *text, const char *suffix)
{
    size_t length = strlen(suffix);
    bool found = text->length >= length && memcmp(word_end(*text) - length, suffix, length) == 0;
    text->length -= found ? length : 0;
    return found;
}

bool word_equals(struct word text, const char *other)
{
    return take_prefix(&text, other) && text.length == 0;
}

bool word_has_only(struct word text, const char *characters)
{
    for (size_t i = 0; i < text.length; i++)
        if (!text.start[i] || !strchr(characters, text.start[i]))
            return false;
    return text.length > 0;
}

bool word_to_number(struct word text, unsigned base, uint64_t *number)
{
    *number = 0;
    for (size_t i = 0; i < text.length; i++) {
        int letter = ascii_lower(text.start[i]);
        unsigned digit = is_digit(text.start[i]) ? (unsigned)(letter - '0')
                         : letter >= 'a'         ? (unsigned)(letter - 'a' + 10)
                                                 : base;
        if (digit >= base || __builtin_mul_overflow(*number, base, number) ||
            __builtin_add_overflow(*number, digit, number))
            return false;
    }
    return text.length > 0;
}
