/*
 * The one way from raw records to the model: addresses become names, lines and inlined frames. Thread-safe, though
 * a sink is for one thread at a time. What has been read is kept for later sessions; descriptors are not.
 */
#pragma once
#include "prof.h"
#include "runtime/raw.h"

/* What a sink and symbols_find_function may need: libdw and the demangler keep their work on the stack. */
#define SYMBOLS_STACK_SIZE (1024 * 1024)

/* Loads libdw and maps the executable now, while they are in reach: a daemon may change its root or its user. */
prof_status symbols_prepare(void);

/* A sink that adds to `profile`, which may already hold earlier passes. */
prof_status symbols_open_sink(prof_profile *profile, struct raw_sink **result);

/* Frees the sink. PROF_ERR_NOMEM if anything sent to it was lost. */
prof_status symbols_close_sink(struct raw_sink *raw);

/*
 * The code of the functions with this name, or "file.c:name", in the modules loaded now, with the places where they
 * were inlined. A C++ name may leave out its parameters. The ranges are ascending and disjoint, and the caller frees
 * them. PROF_ERR_INVALID if there are none.
 */
prof_status symbols_find_function(const char *name, struct code_range **ranges, size_t *count);

/* Whether the debug information of a module shows an inlined call of the function. */
prof_status symbols_find_inlined(const char *name, uint32_t module, bool *is_inlined);

struct probe_search;

/* For the option `probe`. It searches the modules that are loaded now. Close it even after a failure; NULL will do. */
prof_status symbols_open_probe_search(const char *list, struct probe_search **opened);
void symbols_close_probe_search(struct probe_search *opened);

/* Whether the compiler split this code off its function, as "parse.cold" or "parse.resume". False if unknown. */
bool symbols_is_split_off(code_id code);

/* In a forked child, before any other call: another thread may have been in the middle of one. */
void symbols_after_fork(void);
