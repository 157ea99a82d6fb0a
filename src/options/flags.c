#include "options/flags.h"

#include <stdlib.h>
#include <string.h>

#include "base/nearest.h"

#define HELP_COLUMN 26

static const struct flag help_flag = {.name = "help", .letter = 'h', .help = "show this help"};

static bool is_word(const char *word, const char *text, size_t length)
{
    return word && strlen(word) == length && strncmp(word, text, length) == 0;
}

static prof_status fail_unknown_flag(struct flag_syntax syntax, const char *word)
{
    char *typed = strndup(word, strcspn(word, "="));
    if (!typed)
        return fail_no_memory();
    struct nearest nearest = {.word = typed + strspn(typed, "-")};
    nearest_offer(&nearest, "help");
    for (const struct flag *const *flag = syntax.flags; *flag; flag++)
        nearest_offer(&nearest, (*flag)->name);
    if (nearest.best)
        set_error("Unknown flag '%s'; did you mean '--%s'?", typed, nearest.best);
    else
        set_error("Unknown flag '%s'; --help lists them", typed);
    free(typed);
    return PROF_ERR_INVALID;
}

static const struct flag *find_by_name(struct flag_syntax syntax, const char *name, size_t length)
{
    const struct flag *begun = &help_flag;
    size_t begun_count = strncmp(help_flag.name, name, length) == 0;
    for (const struct flag *const *flag = syntax.flags; *flag; flag++) {
        if (is_word((*flag)->name, name, length) || is_word((*flag)->alias, name, length))
            return *flag;
        if (strncmp((*flag)->name, name, length) == 0)
            begun = *flag, begun_count++;
    }
    return syntax.takes_abbreviations && begun_count == 1 ? begun : NULL;
}

/* `*attached` is the value in "--name=value" or "-nvalue", or NULL. */
static const struct flag *find_flag(struct flag_syntax syntax, const char *word, const char **attached)
{
    const char *rest = word + 2;
    *attached = NULL;
    if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0)
        return &help_flag;
    if (word[1] == '-') {
        size_t length = strcspn(rest, "=");
        *attached = rest[length] ? rest + length + 1 : NULL;
        return find_by_name(syntax, rest, length);
    }
    /* "-output" is a long flag that lacks a dash, and must not write to "utput". */
    if (*rest && !(*rest >= '0' && *rest <= '9') && strcmp(rest, "-") != 0)
        return NULL;
    *attached = *rest ? rest : NULL;
    const struct flag *const *flag = syntax.flags;
    while (*flag && (*flag)->letter != word[1])
        flag++;
    return *flag;
}

/* Takes the flag at `*next`, and its value. */
static prof_status take_flag(struct flag_syntax syntax, char ***next, char **end, struct given_flag *given)
{
    const char *word = *(*next)++;
    const char *value;
    const struct flag *flag = find_flag(syntax, word, &value);
    if (!flag)
        return fail_unknown_flag(syntax, word);
    if (!flag->placeholder && value)
        return fail(PROF_ERR_INVALID, "--%s takes no value", flag->name);
    if (flag->placeholder && !value && *next < end && strncmp(**next, "--", 2) != 0)
        value = *(*next)++;
    if (flag->placeholder && (!value || !*value))
        return fail(PROF_ERR_INVALID, "--%s needs a value: --%s %s", flag->name, flag->name, flag->placeholder);
    *given = (struct given_flag){flag, value ? value : ""};
    return PROF_OK;
}

prof_status arguments_parse(struct flag_syntax syntax, int count, char **words, struct arguments *arguments)
{
    *arguments = (struct arguments){
        .flags = calloc((size_t)count + 1, sizeof(struct given_flag)),
        .operands = calloc((size_t)count + 1, sizeof(char *)),
    };
    if (!arguments->flags || !arguments->operands)
        return fail_no_memory();
    bool flags_ended = false;
    for (char **next = words, **end = count ? words + count : words; next < end;) {
        if (flags_ended || (*next)[0] != '-' || strcmp(*next, "-") == 0) {
            arguments->operands[arguments->operand_count++] = *next++;
            flags_ended |= syntax.operand_ends_flags;
        } else if (strcmp(*next, "--") == 0) {
            flags_ended = true;
            next++;
        } else {
            struct given_flag *given = &arguments->flags[arguments->flag_count++];
            prof_status status = take_flag(syntax, &next, end, given);
            arguments->wants_help = given->flag == &help_flag;
            if (status != PROF_OK || arguments->wants_help)
                return status;
        }
    }
    return PROF_OK;
}

void arguments_free(struct arguments *arguments)
{
    free(arguments->flags);
    free(arguments->operands);
}

const char *flag_value(const struct arguments *arguments, const struct flag *flag)
{
    for (size_t i = arguments->flag_count; i > 0; i--) {
        if (arguments->flags[i - 1].flag == flag)
            return arguments->flags[i - 1].value;
    }
    return NULL;
}

static void append_flag_help(struct buffer *out, const struct flag *flag)
{
    size_t start = out->size;
    if (flag->letter)
        buffer_printf(out, "  -%c, --%s", flag->letter, flag->name);
    else
        buffer_printf(out, "      --%s", flag->name);
    if (flag->placeholder)
        buffer_printf(out, " %s", flag->placeholder);
    size_t width = out->size - start;
    buffer_printf(out, "%*s  %s\n", width < HELP_COLUMN ? (int)(HELP_COLUMN - width) : 0, "", flag->help);
}

void flags_append_help(struct buffer *out, const struct flag *const *flags)
{
    for (; *flags; flags++)
        if ((*flags)->help)
            append_flag_help(out, *flags);
    append_flag_help(out, &help_flag);
}
