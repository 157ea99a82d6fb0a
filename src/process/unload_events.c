#include "process/unload_events.h"

#include <dlfcn.h>

#include "base/array.h"
#include "interpose/interpose.h"
#include "process/listeners.h"
#include "runtime/code.h"

DECLARE_REAL(dlclose);

static struct listeners listeners;

TRANSPARENT_FRAME static int wrap_dlclose(void *library)
{
    int result = real_dlclose(library);
    LISTENERS_TELL(&listeners, struct unload_listener, unloaded)
    return result;
}

prof_status unload_events_listen(const struct unload_listener *listener)
{
    static const struct interposer interposers[] = {OPTIONAL_INTERPOSER(dlclose)};
    listeners_add(&listeners, listener);
    return interpose(interposers, ARRAY_LENGTH(interposers)) == PROF_ERR_NOMEM ? PROF_ERR_NOMEM : PROF_OK;
}
