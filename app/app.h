/* The work of prof_app_start, prof_app_stop and prof_is_enabled. The caller is as for session/control.h. */
#pragma once
#include "app/preload.h"

prof_status app_start(const char *config_path);
prof_status app_stop(void);
bool app_is_enabled(void);

/* The preloaded copy of the library, if that is another than this one and has taken charge. Otherwise NULL. */
const struct preload *app_other_copy(void);
