#include "app/config.h"

#include <stdlib.h>
#include <string.h>

#include "app/settings.h"
#include "app/startup.h"
#include "exporters/destination.h"
#include "options/config.h"

prof_status config_source_open(const char *config_path, struct config_source *source)
{
    *source = (struct config_source){0};
    const char *path = app_config_path(config_path);
    process_tree_find(path, &source->tree);
    if (path && !(source->path = path_from(source->tree.folder, path)))
        return fail_no_memory();
    prof_status status = startup_remember();
    return status == PROF_OK ? settings_add_environment(&source->environment, GROUP_ALL) : status;
}

void config_source_close(struct config_source *source)
{
    free(source->path);
    source->path = NULL;
    settings_free(&source->environment);
    process_tree_free(&source->tree);
}

prof_status app_config_read(const struct config_source *source, struct app_config **read)
{
    *read = NULL;
    struct app_config *config = calloc(1, sizeof *config);
    if (!config)
        return fail_no_memory();
    bool found = true;
    prof_status status = source->path ? config_read(source->path, &config->file, &found) : PROF_OK;
    config->is_file_missing = !found;
    if (status == PROF_OK)
        status = app_settings_layer(&source->environment, &config->file, &config->settings);
    if (status == PROF_OK)
        status = app_settings_anchor(&config->settings, source->tree.folder);
    if (status == PROF_OK)
        *read = config;
    else
        app_config_free(config);
    return status;
}

bool app_configs_profile_alike(const struct app_config *one, const struct app_config *other)
{
    struct settings borrowed = other->settings;
    borrowed.watch = one->settings.watch;
    borrowed.children = one->settings.children;
    return settings_equal(&one->settings, &borrowed, GROUP_ALL);
}

static bool is_same_text(const char *one, const char *other)
{
    return one && other ? strcmp(one, other) == 0 : one == other;
}

bool app_configs_share_file(const struct app_config *one, const struct app_config *other)
{
    const prof_options *first = &one->settings.options, *second = &other->settings.options;
    return first->output && !strchr(first->output, '%') && !one->settings.interval && !other->settings.interval &&
           is_same_text(first->output, second->output) && is_same_text(first->dir, second->dir);
}

bool app_config_writes_to_descriptor(const struct app_config *config)
{
    const char *output = config->settings.options.output;
    return output && destination_descriptor(output) >= 0;
}

void app_config_free(struct app_config *config)
{
    if (!config)
        return;
    settings_free(&config->file);
    settings_free(&config->settings);
    free(config);
}
