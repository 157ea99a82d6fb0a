/* The work of prof_app_start, prof_app_stop and prof_is_enabled. The caller is as for session/control.h. */
#pragma once
#include "prof.h"

#define PRELOAD_NAME "libprof-preload.so"

enum app_starter {
    STARTED_BY_PRELOAD,
    STARTED_BY_PROGRAM, /* so that `children` has no say */
};

prof_status app_start(const char *config_path, enum app_starter starter);
prof_status app_stop(void);
bool app_is_enabled(void);

/* Whether it profiles, or watches a config file. */
bool app_is_active(void);
