#include "app/settings.h"

#include <stdlib.h>

#include "app/startup.h"
#include "app/upload_settings.h"
#include "options/config.h"

const char *app_config_path(const char *given)
{
    const char *path = given ? given : secure_getenv(CONFIG_VARIABLE);
    return path && path[0] ? path : NULL;
}

static prof_status check_combination(const struct settings *settings)
{
    if (settings->watch != PROF_ON || settings->options.threads != PROF_THREADS_CURRENT)
        return PROF_OK;
    struct buffer origin = {0};
    settings_append_origin(&origin, settings, &option_table[OPTION_THREADS]);
    set_error("%s: threads=current can't be combined with watch, since no thread of the program starts the profile "
              "that an edit "
              "turns on",
              buffer_text(&origin));
    buffer_free(&origin);
    return PROF_ERR_INVALID;
}

prof_status app_settings_layer(const struct settings *environment, const struct settings *file,
                               struct settings *settings)
{
    prof_status status = settings_add(settings, environment, GROUP_ALL);
    if (status == PROF_OK)
        status = settings_add(settings, file, GROUP_ALL);
    if (status == PROF_OK)
        status = upload_settings_add_datadog(settings);
    if (status == PROF_OK)
        status = settings_add_defaults(settings);
    if (status == PROF_OK)
        status = check_combination(settings);
    if (status != PROF_OK)
        settings_free(settings);
    return status;
}

prof_status app_settings_read(const char *path, struct settings *settings, bool *found)
{
    struct settings environment = {0}, file = {0};
    *found = false;
    prof_status status = startup_remember();
    if (status == PROF_OK)
        status = settings_add_environment(&environment, GROUP_ALL);
    if (status == PROF_OK && path)
        status = config_read(path, &file, found);
    if (status == PROF_OK)
        status = app_settings_layer(&environment, &file, settings);
    settings_free(&environment);
    settings_free(&file);
    return status;
}

char *path_from(const char *folder, const char *path)
{
    struct buffer whole = {0};
    if (folder && path[0] != '/')
        buffer_printf(&whole, "%s/", folder);
    buffer_append_text(&whole, path);
    return buffer_take(&whole);
}

static prof_status anchor(struct settings *settings, enum option_id option, const char *folder, const char *path)
{
    char *whole = path ? path_from(folder, path) : NULL;
    if (path && !whole)
        return fail_no_memory();
    prof_status status =
        settings_set(settings, &option_table[option], path ? whole : folder, settings->origins[option]);
    free(whole);
    return status;
}

prof_status app_settings_anchor(struct settings *settings, const char *folder)
{
    prof_status status = folder ? anchor(settings, OPTION_DIR, folder, settings->options.dir) : PROF_OK;
    if (status == PROF_OK && settings->credentials_file)
        status = anchor(settings, OPTION_CREDENTIALS_FILE, folder, settings->credentials_file);
    return status;
}
