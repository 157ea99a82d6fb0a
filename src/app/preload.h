/*
 * What the preload library exports. A program with libprof.a in it holds a second copy of the library, which finds the
 * preloaded one by this, so that the two don't profile the same application into the same files.
 */
#pragma once
#include "prof.h"

#define PRELOAD_SYMBOL "prof_preload_1"

struct preload {
    bool is_starting;  /* the call of prof_app_start under way is the preload library's */
    bool is_in_charge; /* that call found profiling enabled, or a file to watch */
    prof_status (*start)(const char *config_path);
    prof_status (*stop)(void);
    bool (*is_enabled)(void);
};
