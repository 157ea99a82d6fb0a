/* The one way from raw records to the model: addresses become names, lines and inlined frames. Thread-safe. */
#pragma once
#include "prof.h"
#include "runtime/raw.h"

/* A sink that adds to `profile`, which may already hold earlier passes. */
prof_status symbols_open_sink(prof_profile *profile, struct raw_sink **sink);

/* Frees the sink. PROF_ERR_NOMEM if anything sent to it was lost. */
prof_status symbols_close_sink(struct raw_sink *sink);

/*
 * The code of the functions with this name, or "file.c:name", in the modules loaded now. The caller frees `*ranges`.
 * A function that exists only inlined has no range. PROF_ERR_INVALID if nothing has the name.
 */
prof_status symbols_find_function(const char *name, struct code_range **ranges, size_t *count);

/* In a forked child, before any other call: another thread may have been in the middle of one. */
void symbols_after_fork(void);
