/* A part of a profile, as a new profile. */
#pragma once
#include "model/profile.h"

/* A sample is kept if it matches everything that is set. */
struct filter {
    const char *focus;          /* a function on its stack, as profile_find_function takes it */
    bool focus_may_be_several;  /* an ambiguous focus is no error, and means any of its functions */
    const char *thread;         /* its thread's name or id */
    const struct label *labels; /* it has all of these; a NULL value matches any */
    size_t label_count;
    bool by_state;
    enum run_state state;
    const char *const *processes; /* its process has any of these as its program or pid */
    size_t process_count;
};

/*
 * Metrics keep their indices, and a note says what was chosen. PROF_ERR_INVALID, with the valid choices, for a
 * function, thread, process or label that the profile doesn't have. `*result` is NULL on failure.
 */
prof_status profile_filter(const prof_profile *profile, const struct filter *filter, prof_profile **result);
