#include "symbols/missing_debug_info.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "symbols/file_search.h"

#define SHARE_THAT_MATTERS 0.05

struct module_cost {
    double without_name;
    double without_line;
};

PRINTF_LIKE(2) static bool note(prof_profile *profile, const char *format, ...)
{
    struct buffer text = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&text, format, arguments);
    va_end(arguments);
    bool complete = !text.failed;
    if (complete)
        profile_note(profile, text.data);
    buffer_free(&text);
    return complete;
}

static const char *cure_for(int error)
{
    if (error == EMFILE)
        return "Raise the limit on open files (ulimit -n).";
    return error == ENOMEM ? "Give the process more memory." : "Keep the file readable until the profile is written.";
}

bool note_unread_files(prof_profile *profile, const struct binary *binary)
{
    int error = binary->file_error ? binary->file_error : binary->passing_error;
    if (!error || (binary->debug_file.elf && !binary->passing_error))
        return true;
    if (error == ERROR_OTHER_BUILD)
        return note(profile,
                    "%s was deleted or replaced while the program ran, so names and lines are missing. Restart the "
                    "program, or keep the file until the profile is written.",
                    binary->path);
    return note(profile, "%s could not be read%s (%s), so names or lines are missing. %s", binary->path,
                binary->file_error ? "" : " in full", strerrordesc_np(error), cure_for(error));
}

/* So that a module gets one note, and not a second that names the wrong cause. */
static bool has_note_on(const prof_profile *profile, const char *path)
{
    size_t length = strlen(path);
    for (size_t i = 0; i < profile->note_count; i++)
        if (strncmp(profile->notes[i], path, length) == 0 && profile->notes[i][length] == ' ')
            return true;
    return false;
}

static bool note_module(prof_profile *profile, const char *path, struct module_cost cost, double threshold)
{
    bool is_vdso = !strchr(path, '/');
    if (is_vdso || has_note_on(profile, path))
        return true;
    if (cost.without_name > threshold)
        return note(profile, "%s is stripped, so its functions show as offsets. %s", path,
                    path_is_system_library(path)
                        ? "Install its debug package."
                        : "Build it with -g, and don't strip it, or keep its debug file beside it.");
    if (cost.without_line > threshold && !path_is_system_library(path))
        return note(profile,
                    "%s has code without debug information, so lines and inlined functions are missing. "
                    "Build it with -g, which does not slow it down.",
                    path);
    return true;
}

bool note_missing_debug_info(prof_profile *profile)
{
    if (!profile->metric_count || profile->module_count < 2)
        return true;
    struct module_cost *costs = calloc(profile->module_count, sizeof *costs);
    if (!costs)
        return false;
    const uint64_t *values = profile->metrics[profile->default_metric].values;
    double total = 0;
    for (size_t i = 1; i < profile->sample_count; i++) {
        const struct frame *frame = &profile->frames[profile->nodes[profile->samples[i].node].frame];
        const struct function *function = &profile->functions[frame->function];
        total += (double)values[i];
        if (frame->line || function->line || strchr(function->file, '/') || strstr(function->name, "@plt"))
            continue;
        struct module_cost *cost = &costs[function->module];
        *(strstr(function->name, "+0x") ? &cost->without_name : &cost->without_line) += (double)values[i];
    }
    bool complete = true;
    for (size_t i = 1; i < profile->module_count; i++)
        complete &= note_module(profile, profile->modules[i].path, costs[i], total * SHARE_THAT_MATTERS);
    free(costs);
    return complete;
}
