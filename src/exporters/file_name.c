#include "exporters/file_name.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/io.h"
#include "base/text.h"

/* What %t becomes, with a zero for each digit. */
#define TIME_SHAPE "00000000T000000Z"

prof_status file_name_check(const char *pattern)
{
    for (const char *at = strchr(pattern, '%'); at; at = strchr(at + 2, '%'))
        if (at[1] == '\0' || !strchr("ptn%", at[1]))
            return fail(PROF_ERR_INVALID,
                        "The output \"%s\" has an unknown pattern: use %%p for the pid, %%t for the time, %%n for a "
                        "sequence number, or %%%% for a percent sign",
                        pattern);
    return PROF_OK;
}

bool file_name_uses(const char *pattern, char letter)
{
    for (const char *at = strchr(pattern, '%'); at && at[1]; at = strchr(at + 2, '%'))
        if (at[1] == letter)
            return true;
    return false;
}

bool file_name_varies(const char *pattern)
{
    return file_name_uses(pattern, 'p') || file_name_uses(pattern, 't') || file_name_uses(pattern, 'n');
}

/* In UTC and in ISO 8601's basic form, so that names sort by time and hold no colon. */
static void append_time(struct buffer *path, time_t time)
{
    struct tm utc = {0};
    utc_of(&time, &utc);
    buffer_printf(path, "%04d%02d%02dT%02d%02d%02dZ", utc.tm_year + 1900, utc.tm_mon + 1, utc.tm_mday, utc.tm_hour,
                  utc.tm_min, utc.tm_sec);
}

char *file_name_expand(const char *pattern, struct file_stamp stamp)
{
    struct buffer path = {0};
    for (const char *at = pattern; *at; at++) {
        if (*at != '%' || *++at == '%')
            buffer_append_char(&path, *at);
        else if (*at == 'p')
            buffer_printf(&path, "%d", stamp.pid);
        else if (*at == 'n')
            buffer_printf(&path, "%" PRIu64, stamp.sequence);
        else
            append_time(&path, stamp.time);
    }
    return buffer_take(&path);
}

void file_name_append_literal(struct buffer *pattern, const char *text)
{
    for (; *text; text++) {
        if (*text == '%')
            buffer_append_char(pattern, '%');
        buffer_append_char(pattern, *text);
    }
}

prof_status file_name_append_folder(struct buffer *path, const char *dir)
{
    if (!dir || dir[0] != '/') {
        char *working = getcwd(NULL, 0);
        if (!working)
            return fail_errno(errno == ENOMEM ? PROF_ERR_NOMEM : PROF_ERR_IO, errno,
                              "The output needs an absolute path, since the working folder can't be found");
        buffer_printf(path, "%s/", working);
        free(working);
    }
    if (dir)
        buffer_printf(path, "%s/", dir);
    return buffer_status(path);
}

void file_name_tidy(char *path)
{
    char *end = path;
    for (const char *at = path; *at; at++) {
        bool after_slash = end > path && end[-1] == '/';
        if (!after_slash || (at[0] != '/' && (at[0] != '.' || at[1] != '/')))
            *end++ = *at;
    }
    *end = '\0';
}

size_t file_name_stem_length(const char *pattern)
{
    const char *extension = formats_extension_of(pattern);
    return strchr(extension, '%') ? strlen(pattern) : (size_t)(extension - pattern);
}

char *file_name_with(const char *pattern, char letter)
{
    struct buffer longer = {0};
    size_t stem = file_name_stem_length(pattern);
    buffer_printf(&longer, "%.*s.%%%c%s", (int)stem, pattern, letter, pattern + stem);
    return buffer_take(&longer);
}

static bool starts_with_time(const char *name)
{
    for (const char *shape = TIME_SHAPE; *shape; shape++, name++)
        if (*shape == '0' ? !is_digit(*name) : *name != *shape)
            return false;
    return true;
}

/* Tries each length, since a digit or another number may follow. We never write a leading zero. */
static bool match_number(char letter, const char *rest, const char *name, struct file_stamp *stamp)
{
    const size_t most_digits = letter == 'p' ? 9 : 18;
    uint64_t number = 0;
    for (size_t length = 1; length <= most_digits && name[0] != '0' && is_digit(name[length - 1]); length++) {
        number = number * 10 + (uint64_t)(name[length - 1] - '0');
        if (!file_name_match(rest, name + length, stamp))
            continue;
        if (letter == 'p')
            stamp->pid = (pid_t)number;
        else
            stamp->sequence = number;
        return true;
    }
    return false;
}

bool file_name_match(const char *pattern, const char *name, struct file_stamp *stamp)
{
    for (const char *at = pattern; *at; at++) {
        if (*at != '%' || *++at == '%') {
            if (*name++ != *at)
                return false;
        } else if (*at != 't') {
            return match_number(*at, at + 1, name, stamp);
        } else if (starts_with_time(name)) {
            name += strlen(TIME_SHAPE);
        } else {
            return false;
        }
    }
    return *name == '\0';
}

char *file_name_latest(const char *pattern)
{
    struct buffer path = {0};
    size_t start = SIZE_MAX;
    for (const char *at = pattern; *at; at++) {
        if (*at != '%' || *++at == '%') {
            buffer_append_char(&path, *at);
            continue;
        }
        start = start == SIZE_MAX ? path.size : start;
        buffer_truncate(&path, start);
        buffer_append_text(&path, "latest");
    }
    return buffer_take(&path);
}
