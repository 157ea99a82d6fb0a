/* What the readers of text formats share: lines, words, numbers, and the limits that docs/reading.md lists. */
#pragma once
#include "base/buffer.h"
#include "base/words.h"
#include "model/profile.h"

#define READ_MAX_DEPTH 1000000u
#define READ_MAX_NAME_BYTES 65536u
#define READ_MAX_NODES 50000000u

/* Lines end in LF, CR LF or CR. A byte-order mark may start any, where files were joined. */
struct text_file {
    const char *at, *end;
    size_t line_number;    /* of the last one taken */
    size_t first_not_utf8; /* the first line so far that is not UTF-8, or 0 */
    prof_profile *profile;
    struct buffer scratch;
};

static inline struct text_file text_file_of(const void *bytes, size_t size)
{
    const char *text = size ? bytes : "";
    return (struct text_file){.at = text, .end = text + size};
}

/* The next line, without its end or the blanks before that. False after the last. */
bool text_file_next(struct text_file *file, struct word *line);

/* Gives the file a profile, and has `read` fill it. A failure is reported at the line in hand, unless that is 0. */
prof_status text_file_read(const void *bytes, size_t size, const char *name,
                           prof_status (*read)(struct text_file *file), prof_profile **profile);

/* The profile's copy of a name. It fails past the limit. */
prof_status text_file_name(struct text_file *file, struct word text, const char **name);

/* Fails if a stack of this depth, or the profile, is past its limit. */
prof_status text_file_check_size(const struct text_file *file, size_t depth);

static inline bool is_blank(char character)
{
    return character == ' ' || character == '\t';
}

static inline const char *word_end(struct word text)
{
    return text.start + text.length;
}

static inline struct word word_between(const char *start, const char *end)
{
    return (struct word){start, (size_t)(end - start)};
}

/* Each of these takes something off the text. A token is what lies between blanks, and is empty if there is none. */
struct word take_token(struct word *text);
struct word take_last_token(struct word *text);
struct word take_until(struct word *text, char separator);
bool take_prefix(struct word *text, const char *prefix);
bool take_suffix(struct word *text, const char *suffix);

bool word_equals(struct word text, const char *other);

/* Whether it is not empty, and has only these characters. */
bool word_has_only(struct word text, const char *characters);

#define DIGITS "0123456789"
#define HEX_DIGITS DIGITS "abcdefABCDEF"

/* All of the text, in base 10 or 16. False if it is no such number, or is more than 64 bits hold. */
bool word_to_number(struct word text, unsigned base, uint64_t *number);
