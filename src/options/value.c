#include "options/value.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/nearest.h"
#include "formats/list.h"
#include "options/quantity.h"

#define ADAPTIVE ((uint32_t)PROF_HZ_ADAPTIVE)

/* In pairs: on, then off. */
static const char *const switch_words[] = {"true", "false", "yes", "no", "on", "off", "1", "0"};

static bool is_wide(const struct option_row *option)
{
    return option->type >= TYPE_COUNT;
}

static bool is_quantity(const struct option_row *option)
{
    return option->type >= TYPE_RATE;
}

static enum quantity quantity_of(const struct option_row *option)
{
    return option->type == TYPE_RATE    ? QUANTITY_RATE
           : option->type == TYPE_COUNT ? QUANTITY_COUNT
           : option->type == TYPE_BYTES ? QUANTITY_BYTES
                                        : QUANTITY_DURATION;
}

struct option_value value_load(const void *fields, const struct option_row *option)
{
    const char *field = (const char *)fields + option->offset;
    struct option_value value = {0};
    if (option_is_text(option)) {
        memcpy(&value.text, field, sizeof value.text);
    } else if (is_wide(option)) {
        memcpy(&value.number, field, sizeof value.number);
    } else {
        uint32_t narrow;
        memcpy(&narrow, field, sizeof narrow);
        value.number = narrow;
    }
    return value;
}

void value_store(void *fields, const struct option_row *option, struct option_value value)
{
    char *field = (char *)fields + option->offset;
    if (option_is_text(option))
        memcpy(field, &value.text, sizeof value.text);
    else if (is_wide(option))
        memcpy(field, &value.number, sizeof value.number);
    else
        memcpy(field, &(uint32_t){(uint32_t)value.number}, sizeof(uint32_t));
}

/* Every word that the option accepts, from index 0. NULL past the last. */
static const char *accepted_word(const struct option_row *option, size_t index)
{
    if (option->type == TYPE_SWITCH)
        return index < ARRAY_LENGTH(switch_words) ? switch_words[index] : NULL;
    if (option->type == TYPE_RATE)
        return index == 0 ? "adaptive" : NULL;
    if (option->type == TYPE_DURATION)
        return index == 0 ? "none" : NULL;
    return option_word(option, index);
}

static uint64_t number_of_word(const struct option_row *option, size_t index)
{
    switch (option->type) {
    case TYPE_SWITCH:
        return index % 2 == 0 ? PROF_ON : PROF_OFF;
    case TYPE_SET:
        return UINT64_C(1) << index;
    case TYPE_RATE:
        return ADAPTIVE;
    case TYPE_DURATION:
        return 0;
    default:
        return index + 1;
    }
}

static void append_valid(struct buffer *out, const struct option_row *option)
{
    static const char *const kinds[] = {"a whole number", "a whole number", "a size such as 64MiB",
                                        "a duration with its unit, such as 30s or 10.5ms"};
    buffer_append_text(out, option->type == TYPE_SET ? "any of " : is_quantity(option) ? "" : "one of ");
    for (size_t index = 0; accepted_word(option, index); index++)
        buffer_printf(out, "%s%s%s", index ? ", " : "", accepted_word(option, index),
                      is_quantity(option) ? ", or " : "");
    if (!is_quantity(option))
        return;
    buffer_printf(out, "%s, from ", kinds[quantity_of(option)]);
    quantity_append(out, quantity_of(option), option->min);
    buffer_append_text(out, " to ");
    quantity_append(out, quantity_of(option), option->max);
}

static prof_status refuse(const struct option_row *option, struct word word)
{
    struct buffer given = {0}, advice = {0};
    buffer_printf(&given, "%.*s", word.length < 80 ? (int)word.length : 80, word.start);
    struct nearest nearest = {.word = buffer_text(&given)};
    for (size_t index = 0; accepted_word(option, index); index++)
        if (strlen(accepted_word(option, index)) > 1)
            nearest_offer(&nearest, accepted_word(option, index));
    if (nearest.best)
        buffer_printf(&advice, "Did you mean \"%s\"? ", nearest.best);
    buffer_append_text(&advice, "It takes ");
    append_valid(&advice, option);
    set_error("The option %s can't be \"%s\". %s", option->key, buffer_text(&given), buffer_text(&advice));
    buffer_free(&given);
    buffer_free(&advice);
    return PROF_ERR_INVALID;
}

static bool is_in_range(const struct option_row *option, uint64_t number)
{
    return number >= option->min && number <= option->max;
}

static prof_status parse_item(const struct option_row *option, struct word word, uint64_t *number)
{
    for (size_t index = 0; accepted_word(option, index); index++) {
        if (word_is(word, accepted_word(option, index))) {
            *number |= number_of_word(option, index);
            return PROF_OK;
        }
    }
    if (is_quantity(option) && quantity_parse(quantity_of(option), word, number) && is_in_range(option, *number))
        return PROF_OK;
    return refuse(option, word);
}

static prof_status check_text(const struct option_row *option, const char *text)
{
    struct format_list list;
    if (text[0] == '\0')
        return fail(PROF_ERR_INVALID, "The option %s is empty: give it a value, or leave it out", option->key);
    return option->type == TYPE_FORMATS ? format_list_parse(text, &list) : PROF_OK;
}

prof_status value_parse(const struct option_row *option, const char *text, struct option_value *value)
{
    *value = (struct option_value){.text = option_is_text(option) ? text : NULL};
    if (option_is_text(option))
        return check_text(option, text);
    if (option->type != TYPE_SET)
        return parse_item(option, word_of(text), &value->number);
    prof_status status = PROF_OK;
    while (text && status == PROF_OK)
        status = parse_item(option, word_next(&text), &value->number);
    return status;
}

static bool is_valid_number(const struct option_row *option, uint64_t number)
{
    uint64_t all_words = 0;
    for (size_t index = 0; accepted_word(option, index); index++) {
        if (number == number_of_word(option, index))
            return true;
        all_words |= number_of_word(option, index);
    }
    return option->type == TYPE_SET ? (number & ~all_words) == 0 : is_quantity(option) && is_in_range(option, number);
}

prof_status value_check(const struct option_row *option, struct option_value value)
{
    if (value.text)
        return check_text(option, value.text);
    if (is_valid_number(option, value.number))
        return PROF_OK;
    struct buffer valid = {0};
    append_valid(&valid, option);
    set_error("The field .%s can't be %" PRId64 ". It takes %s", option->key,
              is_wide(option) ? (int64_t)value.number : (int32_t)value.number, buffer_text(&valid));
    buffer_free(&valid);
    return PROF_ERR_INVALID;
}

static void append_url(struct buffer *out, const char *url)
{
    const char *scheme_end = strstr(url, "://");
    const char *user = scheme_end ? scheme_end + strlen("://") : url;
    const char *host = strrchr(user, '@');
    if (host)
        buffer_printf(out, "%.*s(hidden)", (int)(user - url), url);
    buffer_append_text(out, host ? host : url);
}

static void append_number(struct buffer *out, const struct option_row *option, uint64_t number)
{
    size_t before = out->size;
    for (size_t index = 0; accepted_word(option, index); index++) {
        uint64_t meaning = number_of_word(option, index);
        if (option->type == TYPE_SET ? (number & meaning) != 0 : number == meaning && out->size == before)
            buffer_printf(out, "%s%s", out->size > before ? "," : "", accepted_word(option, index));
    }
    if (out->size == before && is_quantity(option) && number != 0)
        quantity_append(out, quantity_of(option), number);
}

void value_append(struct buffer *out, const struct option_row *option, struct option_value value)
{
    if (!option_is_text(option))
        append_number(out, option, value.number);
    else if (value.text && option->type == TYPE_URL)
        append_url(out, value.text);
    else if (value.text)
        buffer_append_text(out, option->type == TYPE_SECRET ? "(hidden)" : value.text);
}
