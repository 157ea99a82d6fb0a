#include "cli/option_flags.h"

#include <stdlib.h>

#include "app/settings.h"

const struct flag config_flag = {
    .name = "config",
    .letter = 'c',
    .placeholder = "FILE",
    .help = "read settings from this file; default $PROF_CONFIG",
};

static struct flag option_flags[OPTION_COUNT];

const struct flag *option_flag(enum option_id option)
{
    return &option_flags[option];
}

void option_flags_list(const struct flag **flags)
{
    static char names[OPTION_COUNT][32];
    while (*flags)
        flags++;
    FOR_EACH_OPTION(option) {
        enum option_id id = option_id_of(option);
        for (size_t at = 0; option->key[at] && at < sizeof names[id] - 1; at++)
            names[id][at] = (char)(option->key[at] == '_' ? '-' : option->key[at]);
        option_flags[id] = (struct flag){
            .name = names[id],
            .alias = option->key,
            .letter = id == OPTION_OUTPUT ? 'o' : 0,
            .placeholder = option->placeholder ? option->placeholder : "VALUE",
        };
        if (option->type != TYPE_SECRET)
            *flags++ = &option_flags[id];
    }
}

prof_status set_variable(const char *name, const char *value)
{
    return setenv(name, value, true) == 0 ? PROF_OK : fail_no_memory();
}

static prof_status export_flags(const struct arguments *arguments)
{
    struct settings checked = {0};
    const char *value = flag_value(arguments, &config_flag);
    prof_status status = value ? set_variable(CONFIG_VARIABLE, value) : PROF_OK;
    FOR_EACH_OPTION(option) {
        const struct flag *flag = &option_flags[option_id_of(option)];
        if (status != PROF_OK || !(value = flag_value(arguments, flag)))
            continue;
        status = settings_set(&checked, option, value, (struct origin){.kind = ORIGIN_CODE});
        if (status == PROF_OK)
            status = set_variable(option->variable, value);
        else
            set_error("--%s: %s", flag->name, prof_last_error());
    }
    settings_free(&checked);
    return status;
}

prof_status option_flags_read(const struct arguments *arguments, struct settings *settings)
{
    *settings = (struct settings){0};
    prof_status status = export_flags(arguments);
    const char *config = app_config_path(NULL);
    bool found = false;
    if (status == PROF_OK)
        status = app_settings_read(config, settings, &found);
    if (status == PROF_OK && config && !found && settings->watch != PROF_ON) {
        settings_free(settings);
        return fail(PROF_ERR_IO, "There is no file %s", config);
    }
    return status;
}
