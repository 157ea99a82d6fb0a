/* Turns what a session recorded into the profile that is written or returned. */
#pragma once
#include "session/session.h"

/* Applies the focus and the metric. `*shown` is `recorded` itself, or a new profile, or NULL on failure. */
prof_status delivery_prepare(const struct session *session, prof_profile *recorded, bool is_last, prof_profile **shown);

prof_status delivery_write(struct session *session, const prof_profile *profile, bool is_last);

/* The work of prof_profile_write, but for telling the registry. `target` is to be closed, whatever the result. */
prof_status delivery_export(const prof_profile *profile, const char *output, const char *format,
                            struct file_target *target);

/* A new profile. One that never had the function is empty, with a note. */
prof_status delivery_apply_focus(const char *focus, const prof_profile *recorded, prof_profile **shown);
