#include "formats/folded.h"

#include <string.h>

#include "base/text.h"
#include "base/words.h"
#include "formats/values.h"
#include "model/profile.h"

struct span {
    const char *start, *end;
};

struct folded_reader {
    prof_profile *profile;
    size_t metric;
    struct buffer name;
};

static size_t length_of(struct span text)
{
    return (size_t)(text.end - text.start);
}

static bool is_blank(char character)
{
    return character == ' ' || character == '\t' || character == '\r';
}

static struct span trim(struct span text)
{
    while (text.start < text.end && is_blank(*text.start))
        text.start++;
    while (text.start < text.end && is_blank(text.end[-1]))
        text.end--;
    return text;
}

/* Takes what precedes the separator off the front of `rest`, and the separator too. */
static struct span split(struct span *rest, char separator)
{
    const char *found = memchr(rest->start, separator, length_of(*rest));
    struct span first = {rest->start, found ? found : rest->end};
    rest->start = found ? found + 1 : rest->end;
    return first;
}

/* Some tools write fractions, which are rounded. */
static prof_status parse_weight(struct span text, uint64_t *weight)
{
    const char *at = text.start;
    for (*weight = 0; at < text.end && is_digit(*at); at++) {
        uint64_t digit = (uint64_t)(*at - '0');
        if (*weight > (INT64_MAX - digit) / 10)
            return fail(PROF_ERR_INVALID, "the number is too large for 63 bits");
        *weight = *weight * 10 + digit;
    }
    if (at > text.start && at + 1 < text.end && *at == '.') {
        *weight += at[1] >= '5';
        for (at++; at < text.end && is_digit(*at);)
            at++;
    }
    if (at < text.end)
        return fail(PROF_ERR_INVALID, "expected a folded stack and its count, such as \"main;parse 70\"");
    return PROF_OK;
}

static bool drop_suffix(struct span *name, const char *suffix)
{
    size_t length = strlen(suffix);
    if (length_of(*name) <= length || memcmp(name->end - length, suffix, length) != 0)
        return false;
    name->end -= length;
    return true;
}

/* gperftools writes `parse<0000000000001139>`. */
static void drop_address(struct span *name)
{
    const size_t digits = 16;
    if (length_of(*name) <= digits + 2 || name->end[-1] != '>')
        return;
    const char *address = name->end - 1 - digits;
    if (address[-1] == '<' && strspn(address, "0123456789abcdef") == digits)
        name->end = address - 1;
}

static uint32_t read_frame(struct folded_reader *reader, struct span name)
{
    bool inlined = drop_suffix(&name, "[inline]");
    drop_address(&name);
    buffer_truncate(&reader->name, 0);
    buffer_append(&reader->name, name.start, length_of(name));
    uint32_t function = profile_function(reader->profile, (struct function){.name = buffer_text(&reader->name)});
    return profile_frame(reader->profile, (struct frame){.function = function, .inlined = inlined});
}

static prof_status read_stack(struct folded_reader *reader, struct span stack, uint32_t *node)
{
    for (size_t depth = 1; stack.start < stack.end; depth++) {
        struct span name = split(&stack, ';');
        if (depth > FOLDED_MAX_DEPTH)
            return fail(PROF_ERR_INVALID, "the stack is deeper than the limit of %s frames",
                        format_count(FOLDED_MAX_DEPTH).text);
        if (length_of(name) > FOLDED_MAX_NAME_BYTES)
            return fail(PROF_ERR_INVALID, "a name is longer than the limit of %s bytes",
                        format_count(FOLDED_MAX_NAME_BYTES).text);
        *node = profile_node(reader->profile, *node, read_frame(reader, name));
    }
    if (reader->profile->node_count > FOLDED_MAX_NODES)
        return fail(PROF_ERR_INVALID, "the tree of stacks has more than the limit of %s nodes",
                    format_count(FOLDED_MAX_NODES).text);
    return buffer_status(&reader->name);
}

static prof_status read_line(struct folded_reader *reader, struct span line)
{
    if (line.start == line.end || (*line.start == '#' && (length_of(line) == 1 || is_blank(line.start[1]))))
        return PROF_OK;
    if (memchr(line.start, '\0', length_of(line)))
        return fail(PROF_ERR_INVALID, "binary data that is neither pprof nor folded stacks");
    const char *number = line.end;
    while (number > line.start && !is_blank(number[-1]))
        number--;
    uint64_t weight;
    uint32_t node = ROOT_NODE;
    prof_status status = parse_weight((struct span){number, line.end}, &weight);
    if (status == PROF_OK)
        status = read_stack(reader, trim((struct span){line.start, number}), &node);
    if (status != PROF_OK)
        return status;
    profile_add(reader->profile, node, 0, reader->metric, weight);
    return profile_status(reader->profile);
}

/* A byte-order mark may start any line, where files were joined. */
static struct span without_mark(struct span line)
{
    if (word_starts_with((struct word){line.start, length_of(line)}, BYTE_ORDER_MARK))
        line.start += strlen(BYTE_ORDER_MARK);
    return line;
}

static prof_status read_lines(struct folded_reader *reader, struct span rest, const char *name)
{
    for (size_t number = 1; rest.start < rest.end; number++) {
        prof_status status = read_line(reader, trim(without_mark(split(&rest, '\n'))));
        if (status != PROF_OK)
            return fail(status, "%s:%zu: %s", name, number, prof_last_error());
    }
    return profile_status(reader->profile);
}

prof_status folded_read(const void *bytes, size_t size, const char *name, prof_profile **profile)
{
    *profile = NULL;
    struct folded_reader reader = {.profile = profile_create()};
    if (!reader.profile)
        return PROF_ERR_NOMEM;
    reader.metric = profile_foreign_metric(reader.profile, "weight", UNIT_COUNT);
    profile_note_on(reader.profile, NOTE_OTHER,
                    "Folded stacks name no unit. libprof writes time in microseconds, and most other "
                    "tools write samples. Use the pprof format to keep units, lines and threads.");
    const char *text = size ? bytes : "";
    prof_status status = read_lines(&reader, (struct span){text, text + size}, name);
    buffer_free(&reader.name);
    if (status == PROF_OK)
        *profile = reader.profile;
    else
        prof_profile_free(reader.profile);
    return status;
}
