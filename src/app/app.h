/* The work of prof_app_start, prof_app_stop and prof_is_enabled. The caller is as for session/control.h. */
#pragma once
#include "prof.h"

prof_status app_start(const char *config_path);
prof_status app_stop(void);
bool app_is_enabled(void);
