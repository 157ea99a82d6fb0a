/* The settings of an app-wide profile: the environment, over the config file, over the defaults. */
#pragma once
#include "options/settings.h"

#define CONFIG_VARIABLE "PROF_CONFIG"

/* `given`, or else the path that the environment names, or else NULL. */
const char *app_config_path(const char *given);

/* Fills empty `settings` from all three. `path` may be NULL, for no file. A failure leaves `settings` empty. */
prof_status app_settings_read(const char *path, struct settings *settings, bool *found);

/* The same, from layers that have been read. */
prof_status app_settings_layer(const struct settings *environment, const struct settings *file,
                               struct settings *settings);

/* Makes the paths in `settings` independent of the working folder. With no `folder` it does nothing. */
prof_status app_settings_anchor(struct settings *settings, const char *folder);

/* `path` as seen from `folder`, which may be NULL. The caller frees it. NULL if memory runs out. */
char *path_from(const char *folder, const char *path);
