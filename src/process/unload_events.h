/* Follows dlclose, after which another library's code and strings may be at the same addresses. */
#pragma once
#include "prof.h"

struct unload_listener {
    void (*unloaded)(void);
};

/* Registers a listener permanently. It fails only for lack of memory: a static link has no libraries to follow. */
prof_status unload_events_listen(const struct unload_listener *listener);
