#include "model/hide.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "base/buffer.h"
#include "base/text.h"
#include "model/copy.h"
#include "model/lookup.h"
#include "model/short_name.h"

#define MOST_NAMED 8

/* `place` may be NULL. */
static bool fits(const prof_profile *profile, uint32_t function, const char *place, const char *pattern)
{
    const char *name = profile->functions[function].name, *origin = function_origin(profile, function);
    struct name_room room;
    if (place && !place_matches(origin, profile->functions[function].line, place, strlen(place)) &&
        fnmatch(place, path_file_name(origin), 0) != 0 && fnmatch(place, origin, 0) != 0)
        return false;
    /* A marker such as [truncated] says what is missing, and "*" is no reason to keep that quiet. */
    return *name != '[' && (fnmatch(pattern, name_bare(name, &room), 0) == 0 ||
                            (strchr(pattern, '(') && fnmatch(pattern, name, 0) == 0));
}

static prof_status choose_by_wildcards(const prof_profile *profile, const char *pattern, bool *hidden)
{
    const char *name = name_without_place(pattern);
    char *place = name == pattern ? NULL : strndup(pattern, (size_t)(name - pattern - 1));
    if (name != pattern && !place)
        return fail_no_memory();
    bool has_match = false;
    for (uint32_t function = 1; function < profile->function_count; function++)
        if (fits(profile, function, place, name))
            hidden[function] = has_match = true;
    free(place);
    return has_match ? PROF_OK : fail(PROF_ERR_INVALID, "The profile has no function that matches \"%s\"", pattern);
}

prof_status hide_choose(const prof_profile *profile, const char *pattern, bool *hidden)
{
    /* Names have such characters too, as "operator[]" does. */
    if (strpbrk(pattern, "*?[") && !profile_has_function(profile, pattern))
        return choose_by_wildcards(profile, pattern, hidden);
    bool *chosen;
    prof_status status = profile_match_functions(profile, pattern, &chosen);
    for (size_t function = 1; status == PROF_OK && function < profile->function_count; function++)
        hidden[function] |= chosen[function];
    free(chosen);
    return status;
}

static prof_status note_hidden(const struct copy *copy)
{
    struct buffer note = {0};
    size_t count = 0;
    for (size_t function = 1; function < copy->from->function_count; function++) {
        struct name_room room;
        if (copy->hidden[function] && ++count <= MOST_NAMED)
            buffer_printf(&note, "%s%s", count == 1 ? "Hidden, and charged to their callers: " : ", ",
                          name_short(copy->from->functions[function].name, &room));
    }
    if (count > MOST_NAMED)
        buffer_printf(&note, " and %zu more", count - MOST_NAMED);
    buffer_append_text(&note, count ? "." : "");
    profile_note_on(copy->to, NOTE_OTHER, buffer_text(&note));
    prof_status status = note.failed ? fail_no_memory() : profile_status(copy->to);
    buffer_free(&note);
    return status;
}

static prof_status copy_visible(struct copy *copy)
{
    copy_heading(copy);
    copy_notes(copy);
    prof_status status = copy_samples(copy, NULL);
    if (status == PROF_OK)
        status = copy_timeline(copy, NULL);
    for (size_t i = 0; i < copy->from->durations_count; i++)
        if (!copy->hidden[copy->from->durations[i].function])
            copy_durations(copy, copy->from->durations[i]);
    return status == PROF_OK ? note_hidden(copy) : status;
}

prof_status profile_hide(const prof_profile *profile, const bool *hidden, prof_profile **result)
{
    struct copy copy;
    prof_status status = copy_open(&copy, profile_create(), profile);
    copy.hidden = hidden;
    if (status == PROF_OK)
        status = copy_visible(&copy);
    copy_close(&copy);
    *result = status == PROF_OK ? copy.to : NULL;
    if (status != PROF_OK)
        prof_profile_free(copy.to);
    return status;
}
