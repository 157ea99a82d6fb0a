/*
 * Puts our functions in the place of libc's, or of whichever library the program binds the name to, in every module:
 * those loaded later too. A patch is never taken out, so a replacement must pass straight through when idle.
 */
#pragma once
#include "prof.h"

struct patch {
    const char *name;
    void *replacement;
    void **real;   /* receives the function to pass on to, before any call can reach the replacement */
    bool optional; /* a name that nothing defines is no failure */
};

/* Installing the same patches again costs almost nothing. PROF_ERR_UNAVAILABLE, with the cause, in a static link. */
prof_status patch_install(const struct patch *patches, size_t count);
