/* What a report says about a profile in words: its heading and its notes. The text and the page share them. */
#pragma once
#include "formats/notes.h"

struct heading_line {
    const char *name; /* "Time" */
    char *text;       /* "1.20 s elapsed, 1.18 s CPU" */
};

#define MAX_HEADING_LINES 16

struct description {
    struct heading_line lines[MAX_HEADING_LINES]; /* only what is known */
    size_t line_count;
    char *notes[MAX_SHOWN_NOTES];
    size_t note_count;
    bool failed;
};

/* On failure there is nothing to free. */
prof_status description_build(const prof_profile *profile, struct description *description);
void description_free(struct description *description);
