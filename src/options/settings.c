#include "options/settings.h"

#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "base/fnv.h"
#include "base/log.h"
#include "base/nearest.h"
#include "base/tally.h"
#include "base/text.h"
#include "formats/list.h"
#include "options/value.h"

static const struct origin *origin_of(const struct settings *settings, const struct option_row *option)
{
    return &settings->origins[option_id_of(option)];
}

static bool is_open(const struct settings *settings, const struct option_row *option, unsigned groups)
{
    return (option->group & groups) && origin_of(settings, option)->kind == ORIGIN_UNSET;
}

void settings_unset(struct settings *settings, const struct option_row *option)
{
    free((void *)value_load(settings, option).text);
    free((void *)origin_of(settings, option)->file);
    value_store(settings, option, (struct option_value){0});
    settings->origins[option_id_of(option)] = (struct origin){0};
}

static prof_status keep(struct settings *settings, const struct option_row *option, struct option_value value,
                        struct origin origin)
{
    char *text = value.text ? strdup(value.text) : NULL;
    char *file = origin.file ? strdup(origin.file) : NULL;
    if ((value.text && !text) || (origin.file && !file)) {
        free(text);
        free(file);
        return fail_no_memory();
    }
    settings_unset(settings, option);
    value_store(settings, option, (struct option_value){text, value.number});
    settings->origins[option_id_of(option)] = (struct origin){origin.kind, file, origin.line};
    return PROF_OK; /* NOLINT(clang-analyzer-unix.Malloc): value_store has put `text` in its field */
}

prof_status settings_set(struct settings *settings, const struct option_row *option, const char *text,
                         struct origin origin)
{
    struct option_value value;
    prof_status status = value_parse(option, text, &value);
    return status == PROF_OK ? keep(settings, option, value, origin) : status;
}

prof_status settings_add_code(struct settings *settings, const prof_options *options)
{
    FOR_EACH_OPTION(option) {
        if (!is_open(settings, option, GROUP_ALL & ~GROUP_APP))
            continue;
        struct option_value value = value_load(options, option);
        if (!value.text && value.number == 0)
            continue;
        prof_status status = value_check(option, value);
        if (status != PROF_OK ||
            (status = keep(settings, option, value, (struct origin){.kind = ORIGIN_CODE})) != PROF_OK)
            return status;
    }
    return PROF_OK;
}

/* Every process of a tree has the last two, and measuring their distance to each option would slow its start. */
static bool is_known_variable(const char *name)
{
    return option_of_assignment(name) || strcmp(name, "PROF_FAMILY") == 0 || strcmp(name, "PROF_RECEIPTS") == 0;
}

/* Other programs use the prefix too, so only a near miss is worth a word. */
static void warn_if_misspelt(const char *assignment)
{
    static struct tally warned;
    char name[64] = "";
    size_t length = strcspn(assignment, "=");
    memcpy(name, assignment, length < sizeof name ? length : 0);
    if (is_known_variable(name))
        return;
    struct nearest nearest = {.word = name + strlen(VARIABLE_PREFIX)};
    FOR_EACH_OPTION(option)
        nearest_offer(&nearest, option->variable + strlen(VARIABLE_PREFIX));
    if (nearest.best && tally_add(&warned, hash_text(0, name)) == 1)
        log_message(PROF_LOG_WARNING, "The variable %s is ignored. Did you mean %s%s?", name, VARIABLE_PREFIX,
                    nearest.best);
}

prof_status settings_add_environment(struct settings *settings, unsigned groups)
{
    if (groups == 0 || getauxval(AT_SECURE))
        return PROF_OK;
    for (char **variable = environ; variable && *variable; variable++)
        if (starts_with(*variable, VARIABLE_PREFIX))
            warn_if_misspelt(*variable);
    FOR_EACH_OPTION(option) {
        const char *text = is_open(settings, option, groups) ? secure_getenv(option->variable) : NULL;
        if (!text || text[0] == '\0')
            continue;
        prof_status status = settings_set(settings, option, text, (struct origin){.kind = ORIGIN_ENVIRONMENT});
        if (status != PROF_OK)
            return fail(status, "%s: %s", option->variable, prof_last_error());
    }
    return PROF_OK;
}

prof_status settings_add(struct settings *settings, const struct settings *weaker, unsigned groups)
{
    prof_status status = PROF_OK;
    FOR_EACH_OPTION(option)
        if (status == PROF_OK && is_open(settings, option, groups))
            status = keep(settings, option, value_load(weaker, option), *origin_of(weaker, option));
    return status;
}

const struct format *settings_timeline_format(const struct settings *settings)
{
    const prof_options *options = &settings->options;
    struct format_list list = {.items = {formats_for_path(options->output ? options->output : "")}, .count = 1};
    if (options->format && format_list_parse(options->format, &list) != PROF_OK)
        return NULL;
    const struct format *found = NULL;
    for (size_t index = 0; index < list.count; index++)
        if (list.items[index]->needs_timeline || (list.items[index]->shows_timeline && !found))
            found = list.items[index];
    return found;
}

static const char *default_of(const struct settings *settings, const struct option_row *option)
{
    if (option_id_of(option) == OPTION_CLOCK && settings->options.slow)
        return "wall";
    if (option_id_of(option) == OPTION_TIMELINE && (settings->options.slow || settings_timeline_format(settings)))
        return "true";
    return option->fallback;
}

prof_status settings_add_defaults(struct settings *settings)
{
    prof_status status = PROF_OK;
    FOR_EACH_OPTION(option)
        if (status == PROF_OK && option->fallback && is_open(settings, option, GROUP_ALL))
            status =
                settings_set(settings, option, default_of(settings, option), (struct origin){.kind = ORIGIN_DEFAULT});
    return status;
}

bool settings_equal(const struct settings *one, const struct settings *other, unsigned groups)
{
    FOR_EACH_OPTION(option) {
        struct option_value left = value_load(one, option), right = value_load(other, option);
        bool same_text = left.text && right.text ? strcmp(left.text, right.text) == 0 : left.text == right.text;
        if ((option->group & groups) && (!same_text || left.number != right.number))
            return false;
    }
    return true;
}

void settings_append_value(struct buffer *out, const struct settings *settings, const struct option_row *option)
{
    value_append(out, option, value_load(settings, option));
}

void settings_append_origin(struct buffer *out, const struct settings *settings, const struct option_row *option)
{
    const struct origin *origin = origin_of(settings, option);
    if (origin->kind == ORIGIN_FILE)
        buffer_printf(out, "%s:%u", origin->file, origin->line);
    else if (origin->kind == ORIGIN_ENVIRONMENT)
        buffer_append_text(out, origin->file ? origin->file : option->variable);
    else
        buffer_append_text(out, origin->kind == ORIGIN_CODE ? "code" : "default");
}

void settings_free(struct settings *settings)
{
    FOR_EACH_OPTION(option)
        settings_unset(settings, option);
}
