#include "cli/command.h"

#include <stdlib.h>
#include <string.h>

#include "base/nearest.h"

#define HELP_COLUMN 26

static bool is_word(const char *word, const char *text, size_t length)
{
    return word && strlen(word) == length && strncmp(word, text, length) == 0;
}

static prof_status fail_unknown_flag(const struct command *command, const char *word)
{
    char *typed = strndup(word, strcspn(word, "="));
    if (!typed)
        return fail_no_memory();
    struct nearest nearest = {.word = typed + strspn(typed, "-")};
    nearest_offer(&nearest, "help");
    for (const struct flag *const *flag = command->flags; *flag; flag++)
        nearest_offer(&nearest, (*flag)->name);
    if (nearest.best)
        set_error("Unknown flag '%s'; did you mean '--%s'?", typed, nearest.best);
    else
        set_error("Unknown flag '%s'", typed);
    free(typed);
    return PROF_ERR_INVALID;
}

/* `*attached` is the value in "--name=value" or "-nvalue", or NULL. */
static const struct flag *find_flag(const struct command *command, const char *word, const char **attached)
{
    const char *name = word + 2;
    size_t length = strcspn(name, "=");
    for (const struct flag *const *flag = command->flags; *flag; flag++) {
        if (word[1] == '-' && (is_word((*flag)->name, name, length) || is_word((*flag)->alias, name, length))) {
            *attached = name[length] ? name + length + 1 : NULL;
            return *flag;
        }
        /* "-output" is a long flag that lacks a dash, and must not write to "utput". */
        bool has_number = *name >= '0' && *name <= '9';
        if (word[1] == (*flag)->letter && (!*name || has_number || strcmp(name, "-") == 0)) {
            *attached = *name ? name : NULL;
            return *flag;
        }
    }
    return NULL;
}

/* Takes the flag at `*next`, and its value. */
static prof_status take_flag(const struct command *command, char ***next, char **end, struct given_flag *given)
{
    const char *word = *(*next)++;
    const char *value;
    const struct flag *flag = find_flag(command, word, &value);
    if (!flag)
        return fail_unknown_flag(command, word);
    if (!flag->placeholder && value)
        return fail(PROF_ERR_INVALID, "--%s takes no value", flag->name);
    if (flag->placeholder && !value && *next < end && strncmp(**next, "--", 2) != 0)
        value = *(*next)++;
    if (flag->placeholder && (!value || !*value))
        return fail(PROF_ERR_INVALID, "--%s needs a value: --%s %s", flag->name, flag->name, flag->placeholder);
    *given = (struct given_flag){flag, value ? value : ""};
    return PROF_OK;
}

static prof_status check_operands(const struct command *command, const struct arguments *arguments)
{
    if (arguments->operand_count < command->min_operands)
        return fail(PROF_ERR_INVALID, "Too few arguments");
    if (arguments->operand_count > command->max_operands)
        return fail(PROF_ERR_INVALID, "Unexpected argument '%s'", arguments->operands[command->max_operands]);
    return PROF_OK;
}

prof_status arguments_parse(const struct command *command, int count, char **words, struct arguments *arguments)
{
    *arguments = (struct arguments){
        .flags = calloc((size_t)count + 1, sizeof(struct given_flag)),
        .operands = calloc((size_t)count + 1, sizeof(char *)),
    };
    if (!arguments->flags || !arguments->operands)
        return fail_no_memory();
    bool flags_ended = false;
    for (char **next = words, **end = words + count; next < end;) {
        if (flags_ended || (*next)[0] != '-' || strcmp(*next, "-") == 0) {
            arguments->operands[arguments->operand_count++] = *next++;
            flags_ended |= command->operand_ends_flags;
        } else if (strcmp(*next, "--") == 0) {
            flags_ended = true;
            next++;
        } else if (strcmp(*next, "--help") == 0 || strcmp(*next, "-h") == 0) {
            arguments->wants_help = true;
            return PROF_OK;
        } else {
            prof_status status = take_flag(command, &next, end, &arguments->flags[arguments->flag_count++]);
            if (status != PROF_OK)
                return status;
        }
    }
    return check_operands(command, arguments);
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

void command_append_help(struct buffer *out, const struct command *command)
{
    buffer_printf(out, "usage: prof %s %s\n\n%s\nFlags:\n", command->name, command->usage, command->description);
    for (const struct flag *const *flag = command->flags; *flag; flag++)
        if ((*flag)->help)
            append_flag_help(out, *flag);
    append_flag_help(out, &(struct flag){.name = "help", .letter = 'h', .help = "show this help"});
    if (command->append_more_help)
        command->append_more_help(out);
    buffer_printf(out, "\nExamples:\n%s", command->examples);
}
