/* The config file: the [prof] section of an INI file, which may be the application's own. */
#pragma once
#include "options/settings.h"

#define DROP_IN_FOLDER_SUFFIX ".d"
#define DROP_IN_SUFFIX ".conf"

/*
 * Reads the file into empty `settings`, and then its drop-ins in name order; a later value replaces an earlier one.
 * A missing file sets nothing and is no failure. A mistake's error starts with "file:line: ", and leaves `settings`
 * empty.
 */
prof_status config_read(const char *path, struct settings *settings, bool *found);

/* Whether config_read would read this entry of the folder of drop-ins. A filter for scandir. */
bool config_is_drop_in(const char *name);

/* Reads one file's bytes over `settings`. `name` is for errors and origins. */
prof_status config_parse(const char *bytes, size_t size, const char *name, struct settings *settings);
