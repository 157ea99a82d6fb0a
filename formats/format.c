#include "formats/format.h"

#include <string.h>

#include "base/array.h"
#include "base/nearest.h"
#include "base/text.h"
#include "base/words.h"
#include "formats/callgrind.h"
#include "formats/folded.h"
#include "formats/html/html.h"
#include "formats/perfetto.h"
#include "formats/pprof/pprof.h"
#include "formats/pstats.h"
#include "formats/text/text.h"

const struct format formats[FORMAT_COUNT] = {
    {.name = "text", .extensions = {".prof", ".txt"}, .write = text_write, .recognises_unreadable = text_recognises},
    {.name = "callgrind", .extensions = {".callgrind"}, .file_prefix = "callgrind.out", .write = callgrind_write},
    {.name = "pstats",
     .alias = "pstat",
     .extensions = {".pstats", ".pstat"},
     .binary = true,
     .write = pstats_write,
     .recognises_unreadable = pstats_recognises},
    {.name = "folded", .extensions = {".folded"}, .write = folded_write},
    {.name = "pprof", .extensions = {".pb.gz", ".pprof"}, .binary = true, .write = pprof_write},
    {.name = "html", .extensions = {".html"}, .shows_timeline = true, .write = html_write},
    {.name = "perfetto",
     .extensions = {".pftrace", ".perfetto-trace"},
     .binary = true,
     .shows_timeline = true,
     .needs_timeline = true,
     .write = perfetto_write,
     .recognises_unreadable = perfetto_recognises},
};

static void append_names(struct buffer *out)
{
    for (size_t i = 0; i < FORMAT_COUNT; i++)
        buffer_printf(out, "%s%s", i ? ", " : "", formats[i].name);
}

prof_status formats_find(const char *name, const struct format **format)
{
    struct nearest nearest = {.word = name};
    for (*format = formats; *format < formats + FORMAT_COUNT; ++*format) {
        if (word_is(word_of(name), (*format)->name) || ((*format)->alias && word_is(word_of(name), (*format)->alias)))
            return PROF_OK;
        nearest_offer(&nearest, (*format)->name);
    }
    *format = NULL;
    struct buffer names = {0};
    append_names(&names);
    if (nearest.best)
        buffer_printf(&names, ". Did you mean \"%s\"?", nearest.best);
    set_error("\"%s\" is not a format; the formats are %s", name, buffer_text(&names));
    buffer_free(&names);
    return PROF_ERR_INVALID;
}

/* The format whose extension ends the path, and where that starts. */
static const struct format *by_extension(const char *path, const char **start)
{
    size_t length = strlen(path);
    for (const struct format *format = formats; format < formats + FORMAT_COUNT; format++) {
        for (size_t i = 0; i < ARRAY_LENGTH(format->extensions) && format->extensions[i]; i++) {
            if (strlen(format->extensions[i]) > length)
                continue;
            *start = path + length - strlen(format->extensions[i]);
            if (word_is(word_of(*start), format->extensions[i]))
                return format;
        }
    }
    return NULL;
}

const struct format *formats_for_path(const char *path)
{
    const char *extension;
    const struct format *format = by_extension(path, &extension);
    for (size_t i = 0; !format && i < FORMAT_COUNT; i++) {
        const char *prefix = formats[i].file_prefix;
        if (prefix && starts_with(path_file_name(path), prefix))
            format = &formats[i];
    }
    return format ? format : &formats[0];
}

const char *formats_extension_of(const char *path)
{
    const char *extension;
    if (by_extension(path, &extension))
        return extension;
    const char *name = path_file_name(path), *dot = strrchr(name, '.');
    /* What follows "callgrind.out" is a pid or a number, which tells one file from the next. */
    return dot && dot != name && !formats_for_path(path)->file_prefix ? dot : name + strlen(name);
}
