/*
 * Puts our functions in the place of libc's, or of whichever library the program binds the name to, in every module:
 * those loaded later too. An interposer is never taken out, so its replacement must pass straight through when idle.
 */
#pragma once
#include "prof.h"

struct interposer {
    const char *name;
    void *replacement;
    void **real;   /* receives the function to pass on to, before any call can reach the replacement */
    bool optional; /* no failure if nothing defines the name, or if the executable does and so calls it directly */
};

/* For a function that libc declares: these name real_FUNCTION, and wrap_FUNCTION as its replacement. */
#define DECLARE_REAL(function) static __typeof__(function) *real_##function
#define INTERPOSER(function)                                                 \
    {                                                                        \
#function, (void *)wrap_##function, (void **)&real_##function, false \
    }
#define OPTIONAL_INTERPOSER(function)                                       \
    {                                                                       \
#function, (void *)wrap_##function, (void **)&real_##function, true \
    }

/*
 * The table must be static. Installing it again costs almost nothing. PROF_ERR_UNAVAILABLE, with the cause, in a
 * static link; some replacements may be in place after a failure.
 */
prof_status interpose(const struct interposer *interposers, size_t count);

/*
 * Afterwards, for functions of at most three arguments: also catches calls through addresses that were stored before,
 * by redirecting each function's entry. False if that failed for one that is not optional.
 */
bool interpose_entries(const struct interposer *interposers, size_t count);

/* Copies the name of a function that some module imports, and that `is_wanted`. False if there is none. */
bool find_import(bool (*is_wanted)(const char *name), char *name, size_t size);

/* Gives libc its functions back, for good. A thread may still be inside a replacement, or hold its address. */
void interpose_undo_all(void);

struct definition {
    void *address;      /* NULL if nothing defines the name */
    const void *module; /* only for comparing */
};

/* What a name binds to. Unlike dlsym, it allocates nothing, never waits for a dlopen, and is not misled by a PLT. */
struct definition find_definition(const char *name);

static inline bool is_under_valgrind(void)
{
    return find_definition("_vgnU_freeres").address != NULL;
}
