/* Folded stacks. A first pass over the counts tells whether they have fractions, and whether lines have two. */
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "formats/readers/readers.h"
#include "formats/readers/text_file.h"

#define LARGEST_EXPONENT 400
#define MOST_BILLIONTHS 0x1p62

/* A count is digits × 10^exponent. */
struct count {
    uint64_t digits;
    int exponent;
};

struct survey {
    size_t stacks, with_two_counts, first_with_two;
    bool has_fractions;
    long double sum;
};

static bool parse_exponent(struct word text, int *exponent)
{
    bool is_negative = take_prefix(&text, "-");
    if (!is_negative)
        take_prefix(&text, "+");
    uint64_t size;
    if (!word_to_number(text, 10, &size) || size > LARGEST_EXPONENT)
        return false;
    *exponent += is_negative ? -(int)size : (int)size;
    return true;
}

/* 70, 20., 0.45, .5, or 1e+06 as awk prints it. Digits past the 19th count as zeros. */
static bool parse_count(struct word text, struct count *count)
{
    *count = (struct count){0};
    const char *at = text.start, *end = word_end(text);
    bool has_point = false, has_digit = false;
    for (; at < end && (is_digit(*at) || (*at == '.' && !has_point)); at++) {
        bool fits = count->digits < UINT64_MAX / 10;
        if (*at == '.') {
            has_point = true;
        } else if (fits && count->exponent > -LARGEST_EXPONENT) {
            count->digits = count->digits * 10 + (uint64_t)(*at - '0');
            count->exponent -= has_point;
        } else if (count->exponent < LARGEST_EXPONENT) {
            count->exponent += !has_point;
        }
        has_digit |= *at != '.';
    }
    if (at < end && (ascii_lower(*at) != 'e' || !parse_exponent(word_between(at + 1, end), &count->exponent)))
        return false;
    for (; count->exponent < 0 && count->digits % 10 == 0; count->exponent++)
        count->digits /= 10;
    return has_digit;
}

/* Exact for whole numbers, since a long double has at least 64 bits of them. */
static long double value_of(struct count count, int shift)
{
    int exponent = count.exponent + shift;
    long double power = __builtin_powil(10, exponent < 0 ? -exponent : exponent);
    return exponent < 0 ? (long double)count.digits / power : (long double)count.digits * power;
}

/* False for a blank line or a comment. */
static bool holds_stack(struct word line)
{
    struct word first = take_token(&line);
    return first.length > 0 && !word_equals(first, "#");
}

static prof_status survey_line(const struct text_file *file, struct word line, struct survey *survey)
{
    if (file->first_not_utf8)
        return fail(PROF_ERR_INVALID, "the text is not UTF-8. Convert it, as with: iconv -f LATIN1 -t UTF-8");
    struct count count;
    struct word number = take_last_token(&line);
    if (!parse_count(number, &count)) {
        bool is_number = word_has_only(number, DIGITS ",.-'%");
        return fail(PROF_ERR_INVALID, "expected a folded stack and its count, such as \"main;parse 70\"%s",
                    is_number ? ". A count is not negative, has no separators, and marks a fraction with a point"
                    : survey->stacks
                        ? ""
                        : ". Nor is the file pprof, callgrind, the output of perf script, or libprof's page");
    }
    if (value_of(count, 0) > INT64_MAX)
        return fail(PROF_ERR_INVALID, "the number is too large for 63 bits");
    survey->stacks++;
    survey->has_fractions |= count.exponent < 0;
    survey->sum += value_of(count, 0);
    if (parse_count(take_last_token(&line), &count) && take_token(&line).length > 0 && survey->with_two_counts++ == 0)
        survey->first_with_two = file->line_number;
    return PROF_OK;
}

/* A name may end in a number, as "pass 2" does. When most lines look so, the numbers are another column. */
static prof_status check_survey(struct text_file *file, const struct survey *survey)
{
    file->line_number = survey->first_with_two;
    if (survey->stacks == 0)
        return fail(PROF_ERR_INVALID, "it holds no stacks, only blank lines or comments");
    if (survey->with_two_counts * 2 >= survey->stacks + 1)
        return fail(PROF_ERR_INVALID,
                    "the lines have two counts, as in the differential folded stacks of difffolded.pl. Give the two "
                    "profiles to `prof diff` instead. If the first number is part of a name, join it on with _");
    if (survey->sum > INT64_MAX) {
        file->line_number = 0;
        return fail(PROF_ERR_INVALID, "the sum of the counts is too large for 63 bits");
    }
    char note[160];
    snprintf(
        note, sizeof note,
        "Where a line ends in two numbers, first at line %zu, the last is its count and the other is part of a name.",
        survey->first_with_two);
    if (survey->with_two_counts)
        profile_note_on(file->profile, NOTE_NAMES, note);
    return PROF_OK;
}

/* gperftools writes `parse<0000000000001139>`. */
static void drop_address(struct word *name)
{
    const size_t digits = 16;
    if (name->length <= digits + 2 || word_end(*name)[-1] != '>')
        return;
    struct word address = {word_end(*name) - 1 - digits, digits};
    if (address.start[-1] == '<' && word_has_only(address, HEX_DIGITS))
        name->length -= digits + 2;
}

static prof_status read_stack(struct text_file *file, struct word stack, uint32_t *node)
{
    prof_status status = PROF_OK;
    for (size_t depth = 1; stack.length > 0 && status == PROF_OK; depth++) {
        struct word text = take_until(&stack, ';');
        struct frame frame = {.inlined = !word_equals(text, "[inline]") && take_suffix(&text, "[inline]")};
        drop_address(&text);
        struct function function = {0};
        status = text_file_name(file, word_trimmed(text.start, text.length), &function.name);
        frame.function = profile_function(file->profile, function);
        *node = profile_node(file->profile, *node, profile_frame(file->profile, frame));
        if (status == PROF_OK)
            status = text_file_check_size(file, depth);
    }
    return status;
}

static prof_status read_stacks(struct text_file *file, bool in_billionths)
{
    size_t metric = profile_foreign_metric(file->profile, "weight", in_billionths ? UNIT_BILLIONTHS : UNIT_COUNT);
    long double carried = 0; /* from line to line, so that rounding keeps the sum */
    for (struct word line; text_file_next(file, &line);) {
        struct count count;
        if (!holds_stack(line) || !parse_count(take_last_token(&line), &count))
            continue;
        uint32_t node = ROOT_NODE;
        prof_status status = read_stack(file, word_trimmed(line.start, line.length), &node);
        if (status != PROF_OK)
            return status;
        carried += value_of(count, in_billionths ? 9 : 0);
        uint64_t weight = carried > 0 ? (uint64_t)(carried + 0.49L) : 0;
        carried -= (long double)weight;
        profile_add(file->profile, node, 0, metric, weight);
    }
    return PROF_OK;
}

static prof_status read_file(struct text_file *file)
{
    const char *start = file->at;
    struct survey survey = {0};
    prof_status status = PROF_OK;
    for (struct word line; status == PROF_OK && text_file_next(file, &line);)
        status = holds_stack(line) ? survey_line(file, line, &survey) : PROF_OK;
    if (status == PROF_OK)
        status = check_survey(file, &survey);
    if (status != PROF_OK)
        return status;
    file->line_number = 0;
    if (survey.sum > 0 && survey.sum < 1e-5L)
        return fail(PROF_ERR_INVALID, "the counts add up to less than 0.00001, and only nine decimals are kept");
    profile_note_on(file->profile, NOTE_OTHER,
                    "Folded stacks name no unit. libprof writes time in microseconds, and most other "
                    "tools write samples. Use the pprof format to keep units, lines and threads.");
    file->at = start;
    /* Beside a sum too large for billionths, fractions make no difference to any share. */
    return read_stacks(file, survey.has_fractions && survey.sum * BILLION < MOST_BILLIONTHS);
}

prof_status folded_read(const void *bytes, size_t size, const char *name, prof_profile **profile)
{
    return text_file_read(bytes, size, name, read_file, profile);
}
