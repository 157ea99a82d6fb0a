#include "app/plan.h"

#include <stdlib.h>
#include <string.h>

#include "app/config.h"
#include "app/startup.h"
#include "exporters/destination.h"
#include "options/config.h"

prof_status source_open(const char *config_path, struct source *source)
{
    *source = (struct source){0};
    const char *path = app_config_path(config_path);
    family_find(path, &source->family);
    if (path && !(source->path = path_from(source->family.folder, path)))
        return fail_no_memory();
    prof_status status = startup_remember();
    return status == PROF_OK ? settings_add_environment(&source->environment, GROUP_ALL) : status;
}

void source_close(struct source *source)
{
    free(source->path);
    source->path = NULL;
    settings_free(&source->environment);
    family_free(&source->family);
}

prof_status plan_read(const struct source *source, struct plan **read)
{
    *read = NULL;
    struct plan *plan = calloc(1, sizeof *plan);
    if (!plan)
        return fail_no_memory();
    bool found = true;
    prof_status status = source->path ? config_read(source->path, &plan->file, &found) : PROF_OK;
    plan->is_file_missing = !found;
    if (status == PROF_OK)
        status = app_config_layer(&source->environment, &plan->file, &plan->settings);
    if (status == PROF_OK)
        status = app_config_anchor(&plan->settings, source->family.folder);
    if (status == PROF_OK)
        *read = plan;
    else
        plan_free(plan);
    return status;
}

bool plans_profile_alike(const struct plan *one, const struct plan *other)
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

bool plans_share_file(const struct plan *one, const struct plan *other)
{
    const prof_options *first = &one->settings.options, *second = &other->settings.options;
    return first->output && !strchr(first->output, '%') && !one->settings.interval && !other->settings.interval &&
           is_same_text(first->output, second->output) && is_same_text(first->dir, second->dir);
}

bool plan_writes_to_descriptor(const struct plan *plan)
{
    const char *output = plan->settings.options.output;
    return output && destination_descriptor(output) >= 0;
}

void plan_free(struct plan *plan)
{
    if (!plan)
        return;
    settings_free(&plan->file);
    settings_free(&plan->settings);
    free(plan);
}
