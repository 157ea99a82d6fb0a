/* Finding a function by what a user typed. */
#pragma once
#include "model/profile.h"

/*
 * `name` is "parse", "json.c:parse" with as much of the path as it takes, or "json.c:12:parse" with the line where it
 * starts; a function without a file goes by its module's. A C++ name may leave out its return type and template
 * arguments, and leave out or shorten its parameters (see overloads.h). `*chosen` has an item for each function, and
 * the caller frees it. Several are set where one function was built into several modules or builds, and for the
 * instances of a template.
 *
 * PROF_ERR_INVALID if the name is unknown, with the nearest, or ambiguous, with the candidates.
 */
prof_status profile_find_function(const prof_profile *profile, const char *name, bool **chosen);

/* The same, but an ambiguous name chooses all of its functions. */
prof_status profile_match_functions(const prof_profile *profile, const char *name, bool **chosen);

/* Whether the name matches at all, even if ambiguously. */
bool profile_has_function(const prof_profile *profile, const char *name);

/* The same rules for a function that is in no profile yet: for its name, and for the "json.c:12" before that. */
bool name_matches(const char *name, const char *wanted);
bool place_matches(const char *path, uint32_t line, const char *wanted, size_t length);
const char *name_without_place(const char *wanted);

/* Where a function that has no name, and so goes by one such as "libz.so.1+0x3b40", starts. 0 for any other. */
uint64_t function_offset(const prof_profile *profile, uint32_t function);

/* Its source file, or else its module's path, or "". */
const char *function_origin(const prof_profile *profile, uint32_t function);

/* Whether some caller in its stack was inferred. */
bool sample_is_inferred(const prof_profile *profile, size_t sample);
