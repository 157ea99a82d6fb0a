/*
 * The one table of formats. A writer appends a whole file to `out`, and returns buffer_status(out) or its own failure.
 * One that holds a single metric shows the profile's default_metric.
 */
#pragma once
#include "base/buffer.h"

struct format {
    const char *name;
    const char *alias;         /* another name, or NULL */
    const char *extensions[2]; /* with the dot; the first is its own, the second may be NULL */
    const char *file_prefix;   /* a file name that starts so is of this format too; or NULL */
    bool binary;               /* not for a terminal */
    bool shows_timeline, needs_timeline;
    prof_status (*write)(const prof_profile *profile, struct buffer *out);

    /* Whether the bytes are of this format. Only for those that can't be read back, to say so. */
    bool (*recognises_unreadable)(const void *bytes, size_t size);
};

#define FORMAT_COUNT 7
extern const struct format formats[FORMAT_COUNT];

/* By name or alias, in any case. PROF_ERR_INVALID, with the valid names and the nearest, if there is none. */
prof_status formats_find(const char *name, const struct format **format);

/* By the file's name. Never NULL: any other is text. */
const struct format *formats_for_path(const char *path);

/* Where the path's whole extension starts (".pb.gz" is one), or its end if it has none. */
const char *formats_extension_of(const char *path);

/* Reads whichever format the bytes are in: see formats/readers/. `name` is for errors. `*profile` is NULL on failure.
 */
prof_status formats_read(const void *bytes, size_t size, const char *name, prof_profile **profile);
