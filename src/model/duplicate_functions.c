#include "model/duplicate_functions.h"

#include <stdlib.h>

#include "base/error.h"
#include "model/lookup.h"
#include "model/table.h"

static bool join_frames(prof_profile *view, enum function_key key, uint32_t *first_with_key)
{
    struct table keys = {.item_size = sizeof(struct function)};
    bool ok = true;
    for (size_t frame = 1; ok && frame < view->frame_count; frame++) {
        uint32_t *function = &view->frames[frame].function, index = 0;
        struct function known = {
            .name = view->functions[*function].name,
            .file = function_origin(view, *function),
            .line = key == BY_FILE_LINE_AND_NAME ? view->functions[*function].line : 0,
        };
        ok = table_intern(&keys, &known, &index);
        if (!first_with_key[index])
            first_with_key[index] = *function;
        *function = first_with_key[index];
    }
    table_free(&keys);
    return ok;
}

prof_status duplicate_functions_join(const prof_profile *profile, enum function_key key, prof_profile *view)
{
    *view = *profile;
    view->frames = calloc(profile->frame_count, sizeof *view->frames);
    for (size_t frame = 0; view->frames && frame < profile->frame_count; frame++)
        view->frames[frame] = profile->frames[frame];
    uint32_t *first_with_key = calloc(profile->function_count, sizeof *first_with_key);
    bool ok = view->frames && first_with_key && join_frames(view, key, first_with_key);
    free(first_with_key);
    if (ok)
        return PROF_OK;
    duplicate_functions_free(view);
    return fail_no_memory();
}

void duplicate_functions_free(prof_profile *view)
{
    free(view->frames);
    view->frames = NULL;
}
