#include "formats/readers/perf_lines.h"

#include <limits.h>
#include <string.h>

#include "base/array.h"
#include "base/text.h"
#include "base/units.h"
#include "formats/readers/text_file.h"

/* perf pads these fields to at least so many columns, and that alone tells a bare number's meaning. */
#define THREAD_ID_WIDTH 5
#define PERIOD_WIDTH 10
#define ADDRESS_WIDTH 16

#define NANOSECOND_DIGITS 9

/* The columns of a token of the line, with its padding but not the blank that ends the field before. */
static size_t width_of(struct word token, struct word line)
{
    const char *start = token.start;
    while (start > line.start && is_blank(start[-1]))
        start--;
    return (size_t)(word_end(token) - start) - (start > line.start);
}

static bool is_address(struct word token, struct word line)
{
    return width_of(token, line) >= ADDRESS_WIDTH && word_has_only(token, HEX_DIGITS);
}

/* "512.000100:" */
static bool parse_time(struct word token, uint64_t *ns)
{
    uint64_t seconds, fraction;
    if (!take_suffix(&token, ":") || !word_to_number(take_until(&token, '.'), 10, &seconds) ||
        token.length > NANOSECOND_DIGITS || !word_to_number(token, 10, &fraction))
        return false;
    for (size_t digits = token.length; digits < NANOSECOND_DIGITS; digits++)
        fraction *= 10;
    *ns = seconds * NS_PER_S + fraction;
    return true;
}

/* Takes "+0x10" off. */
static bool take_offset(struct word *symbol)
{
    const char *plus = memrchr(symbol->start, '+', symbol->length);
    struct word offset = word_between(plus ? plus : symbol->start, word_end(*symbol));
    bool found = take_prefix(&offset, "+0x") && word_has_only(offset, HEX_DIGITS);
    if (found)
        *symbol = word_between(symbol->start, plus);
    return found;
}

/* Symbols and paths may both hold " (". An object starts as a path or "[vdso]" does, or follows an offset. */
static struct word take_object(struct word *text)
{
    struct word inner = *text;
    for (const char *open = take_suffix(&inner, ")") ? word_end(inner) : inner.start;
         (open = memrchr(inner.start, '(', (size_t)(open - inner.start)));) {
        struct word object = word_between(open + 1, word_end(inner));
        struct word before = word_trimmed(inner.start, (size_t)(open - inner.start)), symbol = before;
        if ((open == inner.start || is_blank(open[-1])) &&
            (word_starts_with(object, "/") || word_starts_with(object, "[") || word_equals(object, "inlined") ||
             take_offset(&symbol))) {
            *text = before;
            return object;
        }
        if (word_end(inner) - open > PATH_MAX)
            break;
    }
    return (struct word){"", 0};
}

bool perf_parse_frame(struct word line, struct perf_frame *frame)
{
    *frame = (struct perf_frame){0};
    if (!word_to_number(take_token(&line), 16, &frame->address))
        return false;
    frame->symbol = word_trimmed(line.start, line.length);
    frame->object = take_object(&frame->symbol);
    take_offset(&frame->symbol);
    frame->inlined = word_equals(frame->object, "inlined");
    if (frame->inlined || word_equals(frame->object, "[unknown]"))
        frame->object.length = 0;
    return true;
}

/* The frame is at the last address, since -F addr and a tracepoint's data come first. A branch's target follows it. */
static const char *find_frame(struct word rest, struct word line, struct perf_header *header)
{
    const char *branch = memmem(rest.start, rest.length, " => ", 4), *found = NULL;
    const char *end = branch ? branch : word_end(rest);
    rest = word_between(rest.start, end);
    for (struct word token; (token = take_token(&rest)).length > 0;)
        found = is_address(token, line) ? token.start : found;
    if (!found)
        return word_end(line);
    const char *code = memmem(found, (size_t)(end - found), " insn: ", 7);
    header->has_frame = perf_parse_frame(word_between(found, code ? code : end), &header->frame);
    return found;
}

/* "12455", "12440/12455", or -1 for one that is unknown. */
static bool parse_thread_id(struct word token, struct word line, uint32_t *id)
{
    struct word pid = take_until(&token, '/'), tid = token.length ? token : pid;
    uint64_t number = 0;
    if (width_of(pid, line) < THREAD_ID_WIDTH || !word_has_only(pid, DIGITS "-") ||
        !(word_equals(tid, "-1") || word_to_number(tid, 10, &number)) || number > UINT32_MAX)
        return false;
    *id = (uint32_t)number;
    return true;
}

/* The CPU, the flags of -F misc, or the time of day: what may lie between the thread and the time. */
static bool is_passed_over(struct word token)
{
    if (take_prefix(&token, "[") && take_suffix(&token, "]"))
        return word_has_only(token, DIGITS "-");
    return (token.length <= 2 && word_has_only(token, "KUHGgMESp")) ||
           (token.length >= strlen("00:00:00") && word_has_only(token, DIGITS "-:.") && !word_has_only(token, DIGITS));
}

/* From the right, since a thread's name may hold blanks and digits. */
static void parse_thread(struct word text, struct word line, struct perf_header *header)
{
    struct word rest = text, token = take_last_token(&rest);
    for (; rest.length > 0 && is_passed_over(token); token = take_last_token(&rest))
        text = token.start[0] == '[' ? rest : text;
    if (parse_thread_id(token, line, &header->thread_id))
        text = rest;
    header->command = word_trimmed(text.start, text.length);
}

static bool is_event(struct word token)
{
    return word_starts_with(token, "PERF_RECORD_") || (token.length > 1 && take_suffix(&token, ":"));
}

static void parse_after_time(struct word rest, struct word line, struct perf_header *header)
{
    struct word after = rest, token = take_token(&after);
    header->has_period = !is_address(token, line) && word_to_number(token, 10, &header->period);
    if (header->has_period) {
        rest = after;
        token = take_token(&after);
    }
    if (is_event(token)) {
        header->event = token;
        rest = after;
    }
    find_frame(rest, line, header);
    /* Where the padding was lost, as in a mail, a frame still ends with its object. */
    struct perf_frame frame;
    if (!header->has_frame && perf_parse_frame(rest, &frame) && frame.object.length > 0) {
        header->frame = frame;
        header->has_frame = true;
    }
}

/* Thread names may end a word with a colon too, as in "nginx: worker". An event is last, or else a tracepoint. */
static void take_event(struct word *fields, struct perf_header *header)
{
    struct word rest = *fields;
    for (struct word token; (token = take_token(&rest)).length > 0;) {
        bool is_last = take_token(&(struct word){rest.start, rest.length}).length == 0;
        if (is_event(token) && (is_last || token.start[0] == 'P' || memchr(token.start, ':', token.length - 1))) {
            header->event = token;
            *fields = word_between(fields->start, token.start);
            return;
        }
    }
}

static void parse_without_time(struct word line, struct perf_header *header)
{
    struct word fields = line, after = line;
    /* The first field's padding would make a name such as "cc1" pass for an address. */
    struct word first = take_token(&after);
    bool starts_with_frame = width_of(first, line) == ADDRESS_WIDTH + 1 && is_address(first, line);
    fields = word_between(line.start, find_frame(starts_with_frame ? line : after, line, header));
    take_event(&fields, header);
    struct word before = fields, token = take_last_token(&before);
    header->has_period = width_of(token, line) >= PERIOD_WIDTH && word_to_number(token, 10, &header->period);
    parse_thread(header->has_period ? before : fields, line, header);
}

bool perf_parse_header(struct word line, struct perf_header *header)
{
    *header = (struct perf_header){.event = {"", 0}};
    struct word rest = line, token;
    while ((token = take_token(&rest)).length > 0 && !parse_time(token, &header->time_ns))
        continue;
    header->has_time = token.length > 0;
    if (header->has_time) {
        parse_thread(word_between(line.start, token.start), line, header);
        parse_after_time(rest, line, header);
    } else {
        parse_without_time(line, header);
    }
    take_suffix(&header->event, ":");
    return header->has_time || header->has_frame || header->event.length > 0;
}

bool perf_parse_detail(struct word line, struct perf_frame *frame)
{
    static const char *const of_the_sample[] = {" insn:", " ilen:", " ABI:", "|"};
    for (size_t i = 0; i < ARRAY_LENGTH(of_the_sample); i++)
        if (word_starts_with(line, of_the_sample[i]))
            return true;
    if (!take_prefix(&line, "  "))
        return false;
    frame->inlined |= take_suffix(&line, " (inlined)");
    const char *colon = memrchr(line.start, ':', line.length);
    uint64_t number;
    if (!colon || !word_to_number(word_between(colon + 1, word_end(line)), 10, &number))
        return take_suffix(&line, "]") || take_offset(&line) || word_starts_with(line, "??"); /* no line is known */
    if (number > 0 && number <= UINT32_MAX) {
        frame->file = word_between(line.start, colon);
        frame->line = (uint32_t)number;
    }
    return true;
}
