#include "formats/html/stored.h"

#include "base/base64.h"
#include "formats/pprof/pprof.h"

/* The page has its own form of the timeline, and should not hold a large one twice. */
#define MOST_BYTES_WITH_TIMELINE 1500000
#define MOST_EVENTS (MOST_BYTES_WITH_TIMELINE / 2) /* more never fit, so they are not encoded to find that out */

static prof_status encode_without_timeline(const prof_profile *profile, struct buffer *file)
{
    prof_profile view = *profile;
    if (view.note_count < MAX_NOTES) {
        view.notes[view.note_count] =
            "This profile was read from a page, which had no room to keep its timeline whole. "
            "For that, record a pprof file too.";
        view.note_topics[view.note_count++] = NOTE_OTHER;
    }
    return pprof_encode(&view, (struct pprof_options){.leaves_out_timeline = true}, file, NULL);
}

static prof_status encode(const prof_profile *profile, struct buffer *file)
{
    if (profile->timeline.event_count <= MOST_EVENTS) {
        prof_status status = pprof_write(profile, file);
        if (status != PROF_OK || file->size <= MOST_BYTES_WITH_TIMELINE || profile->timeline.event_count == 0)
            return status;
        buffer_truncate(file, 0);
    }
    return encode_without_timeline(profile, file);
}

prof_status stored_profile_write(const prof_profile *profile, struct buffer *out)
{
    struct buffer file = {0};
    prof_status status = profile ? encode(profile, &file) : PROF_OK;
    /* Where zlib can't be loaded, the page is still worth having. */
    buffer_append_text(out, status == PROF_OK ? STORED_PROFILE_TAG : "<script type=\"application/octet-stream\">");
    buffer_append_base64(out, file.data, status == PROF_OK ? file.size : 0);
    buffer_free(&file);
    return status == PROF_ERR_NOMEM ? status : buffer_status(out);
}
