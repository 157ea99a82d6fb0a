/* From an app's settings and environment to the target of its uploads. */
#pragma once
#include "exporters/upload/upload.h"
#include "options/settings.h"

/* The layer of Datadog's own variables, between the config file and the defaults. */
prof_status upload_settings_add_datadog(struct settings *settings);

/* For settings whose `upload` names a server. `program` is the default service. Loads libcurl. Close `target` even on
 * failure. */
prof_status upload_settings_open(const struct settings *settings, const char *program, struct upload_target *target);
