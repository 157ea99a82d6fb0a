/* The readers that formats_read chooses from. For each, `name` is for errors, and `*profile` is NULL on failure. */
#pragma once
#include "model/profile.h"

/* The file names no unit, so the profile has one foreign metric, "weight". It has no mark to be recognised by. */
prof_status folded_read(const void *bytes, size_t size, const char *name, prof_profile **profile);

/* What `perf script` prints, with or without call chains, and with any fields that include ip. */
bool perf_script_recognises(const void *bytes, size_t size);
prof_status perf_script_read(const void *bytes, size_t size, const char *name, prof_profile **profile);

/* Of callgrind, cachegrind, libprof and other tools. Its stacks are estimated: see call_graph.h. */
bool callgrind_recognises(const void *bytes, size_t size);
prof_status callgrind_read(const void *bytes, size_t size, const char *name, prof_profile **profile);

/* Our own page, by the copy of its profile that formats/html/stored.h describes. */
bool page_recognises(const void *bytes, size_t size);
prof_status page_read(const void *bytes, size_t size, const char *name, prof_profile **profile);

/* Fails with the name of a format that is known but not read, and the way to convert it. PROF_OK for any other. */
prof_status refuse_known_format(const void *bytes, size_t size, const char *name);
