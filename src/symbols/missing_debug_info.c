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
        profile_note_on(profile, NOTE_NAMES, text.data);
    buffer_free(&text);
    return complete;
}

static const char *cure_for(int error)
{
    if (error == EMFILE)
        return "Raise the limit on open files (ulimit -n).";
    return error == ENOMEM ? "Give the process more memory." : "Keep the file readable until the profile is written.";
}

static bool note_dwarf_fault(prof_profile *profile, const struct binary *binary)
{
    static const char *const explanations[] = {
        [DWARF_DAMAGED] = "has damaged debug information, so lines and inlined functions are missing. Build or install "
                          "it again.",
        [DWARF_ZSTD_UNSUPPORTED] =
            "has debug information compressed with zstd, which the installed libdw can't read, so "
            "lines and inlined functions are missing. Install elfutils 0.189 or later, or link "
            "with --compress-debug-sections=zlib.",
        [DWARF_SHARED_FILE_MISSING] = "has debug information that needs a file made by dwz, which was not found, so "
                                      "lines and inlined functions are missing. Install the file that its "
                                      ".gnu_debugaltlink section names.",
        [DWARF_DWO_MISSING] = "was built with -gsplit-dwarf, and its .dwo files were not found, so inlined functions "
                              "are missing. Keep them where they were built, or put a .dwp package beside it.",
        [DWARF_PACKAGE_UNREAD] = "has a .dwp package that the installed libdw could not use, so inlined functions are "
                                 "missing. That takes elfutils 0.191 or later, and the package of this very build.",
    };
    enum dwarf_fault fault = binary->debug_info ? debug_info_fault(binary->debug_info) : DWARF_SOUND;
    return fault == DWARF_SOUND || note(profile, "%s %s", binary->path, explanations[fault]);
}

bool note_unread_files(prof_profile *profile, const struct binary *binary)
{
    int error = binary->file_error ? binary->file_error : binary->passing_error;
    if (!error || (binary->debug_file.elf && !binary->passing_error))
        return note_dwarf_fault(profile, binary);
    if (error == ERROR_OTHER_BUILD)
        return note(profile,
                    "%s was deleted or replaced while the program ran, so names and lines are missing. Restart the "
                    "program, or keep the file until the profile is written.",
                    binary->path);
    return note(profile, "%s could not be read%s (%s), so names or lines are missing. %s", binary->path,
                binary->file_error ? "" : " in full", strerrordesc_np(error), cure_for(error));
}

bool is_note_on_module(const char *text, const char *path)
{
    const char *rest = after_prefix(text, path);
    return rest && *rest == ' ' && (strstr(rest, " missing. ") || starts_with(rest, " is stripped"));
}

/* So that a module gets one note, and not a second that names the wrong cause. */
static bool has_note_on(const prof_profile *profile, const char *path)
{
    for (size_t i = 0; i < profile->note_count; i++)
        if (is_note_on_module(profile->notes[i], path))
            return true;
    return false;
}

static bool note_module(prof_profile *profile, const char *path, struct module_cost cost, double threshold)
{
    bool is_vdso = !strchr(path, '/');
    if (is_vdso || has_note_on(profile, path))
        return true;
    if (cost.without_name > threshold)
        return note(
            profile, "%s is stripped, so its functions show as offsets. %s", path,
            path_is_packaged(path)
                ? "Install its debug package, or set DEBUGINFOD_URLS for `prof report`."
                : "Build it with -g, and keep its debug file beside it, or give that to `prof` with --symbols.");
    if (cost.without_line > threshold && !path_is_packaged(path))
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
