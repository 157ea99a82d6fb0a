/* What a report says about a profile in words: its heading and its notes. The text and the page share them. */
#pragma once
#include "model/profile.h"

struct heading_line {
    const char *name; /* "Time" */
    char *text;       /* "1.20 s elapsed, 1.18 s CPU" */
};

#define MAX_HEADING_LINES 16

struct description {
    struct heading_line lines[MAX_HEADING_LINES]; /* only what is known */
    size_t line_count;
    char **notes; /* what weakens the result, each with its cure: the profile's own, and what its figures show */
    size_t note_count, note_capacity;
    bool failed;
};

/* On failure there is nothing to free. */
prof_status description_build(const prof_profile *profile, struct description *description);
void description_free(struct description *description);
