/* All that a session knows of whoever started it. Every function may be NULL, and only the last may call session/. */
#pragma once
#include "prof.h"

struct session_owner {
    /* For the message to those who are refused: what the session is, or else the public function that began it. */
    const char *name, *function;

    bool yields;            /* its session is suspended while one that preempts runs inside it */
    bool preempts;          /* it may start inside a session that yields */
    bool is_app_wide;       /* see collector_settings */
    bool has_stable_result; /* prof_stop may write its `.result`. A scope's may be gone, after a longjmp */

    /* The program's name, in place of the one that the process has at each write. It outlives the session. */
    const char *(*program)(void);

    /* The files' name without its extension, in place of the output's. It is asked for at the first write. */
    const char *(*file_stem)(void);

    /* May add to each profile before it is handed over. Unless `is_last`, the session goes on. */
    void (*annotate)(prof_profile *profile, bool is_last);

    /* Takes the place of files. It borrows the profile, and runs on a large stack. */
    prof_status (*write)(const prof_profile *profile, bool is_last);

    /* Once the owner has tried to start, this runs each time that the flag becomes free, with no lock held. */
    void (*flag_freed)(void);
};
