#include "formats/html/sources.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/array.h"
#include "base/io.h"
#include "base/text.h"
#include "base/units.h"
#include "formats/json.h"
#include "model/summary.h"

#define MAX_FUNCTIONS 200
#define MAX_FILE_BYTES (32u << 20) /* amalgamations reach 10 MiB */
#define MAX_LINE_BYTES 240
#define MAX_EMBEDDED_BYTES (1u << 20)
#define LINES_AROUND 6

struct ranked_function {
    uint32_t index;
    double weight;
};

struct source_file {
    const char *path;
    struct buffer text;
    bool changed; /* since the profile began */
};

static bool is_named_like_source(const char *path)
{
    static const char *const extensions[] = {"c",   "h",   "cc",  "cpp", "cxx", "c++", "hh", "hpp", "hxx",
                                             "inl", "ipp", "tcc", "s",   "y",   "l",   "go", "rs",  "zig"};
    const char *dot = strrchr(path, '.');
    for (size_t i = 0; dot && i < ARRAY_LENGTH(extensions); i++)
        if (strcasecmp(dot + 1, extensions[i]) == 0)
            return true;
    return false;
}

/* Merely opening a device can have an effect, so that is ruled out first. */
static bool read_source(const prof_profile *profile, struct source_file *file)
{
    struct stat status;
    char *target = realpath(file->path, NULL);
    bool is_source = target && is_named_like_source(target) && stat(target, &status) == 0 && S_ISREG(status.st_mode) &&
                     status.st_size <= MAX_FILE_BYTES;
    int error = is_source ? read_path_with(target, O_NOFOLLOW | O_NONBLOCK, MAX_FILE_BYTES, &file->text) : 0;
    free(target);
    if (!is_source)
        return false;
    uint64_t start = profile->heading.start_unix_ns;
    file->changed = start != 0 && status.st_mtime > (time_t)(start / NS_PER_S);
    return error == 0 && file->text.size > 0;
}

/* Its own and its total share, in whichever metric gives the most. */
static double weigh(const prof_profile *profile, const struct summary *summary, size_t function)
{
    double most = 0;
    for (size_t metric = 0; metric < profile->metric_count; metric++) {
        struct cost cost = cost_at(summary->function_costs, metric, function);
        uint64_t whole = cost_at(summary->function_costs, metric, 0).total;
        double weight = whole ? ((double)cost.self + (double)cost.total) / (double)whole : 0;
        most = weight > most ? weight : most;
    }
    return most;
}

/* Keeps the list in falling order, and drops what no longer fits. */
static void insert_ranked(struct ranked_function hot[MAX_FUNCTIONS], struct ranked_function function)
{
    size_t place = MAX_FUNCTIONS;
    while (place > 0 && hot[place - 1].weight < function.weight)
        place--;
    if (place == MAX_FUNCTIONS)
        return;
    memmove(hot + place + 1, hot + place, (MAX_FUNCTIONS - place - 1) * sizeof *hot);
    hot[place] = function;
}

/* A relative path is left out: it was relative to the compiler's folder, and here may be another file. */
static prof_status rank_functions(const prof_profile *profile, struct ranked_function hot[MAX_FUNCTIONS])
{
    struct summary summary;
    prof_status status = summary_build(profile, SUMMARY_FUNCTIONS, &summary);
    if (status != PROF_OK)
        return status;
    for (uint32_t i = 1; i < profile->function_count; i++) {
        const char *path = profile->functions[i].file;
        if (path[0] == '/' && is_named_like_source(path))
            insert_ranked(hot, (struct ranked_function){i, weigh(profile, &summary, i)});
    }
    summary_free(&summary);
    return PROF_OK;
}

static void mark_around(bool *wanted, size_t line_count, size_t line)
{
    if (line == 0)
        return;
    size_t first = line > LINES_AROUND ? line - LINES_AROUND : 1;
    for (size_t near = first; near <= line + LINES_AROUND && near <= line_count; near++)
        wanted[near] = true;
}

/* An item for each line, from 1. NULL if memory runs out. */
static bool *choose_lines(const prof_profile *profile, const bool *is_hot, const struct source_file *file)
{
    size_t line_count = 1;
    for (size_t i = 0; i < file->text.size; i++)
        line_count += file->text.data[i] == '\n';
    bool *wanted = calloc(line_count + 1, sizeof *wanted);
    for (size_t i = 1; wanted && i < profile->frame_count; i++) {
        const struct frame *frame = &profile->frames[i];
        if (!is_hot[frame->function] || profile->functions[frame->function].file != file->path)
            continue;
        mark_around(wanted, line_count, frame->line);
        mark_around(wanted, line_count, profile->functions[frame->function].line);
    }
    return wanted;
}

static void write_line(struct buffer *out, size_t number, const char *text, size_t length)
{
    if (length > 0 && text[length - 1] == '\r')
        length--;
    if (length > MAX_LINE_BYTES)
        length = utf8_cut(text, MAX_LINE_BYTES);
    char key[sizeof "18446744073709551615"];
    (void)snprintf(key, sizeof key, "%zu", number);
    json_bytes(out, key, text, length);
}

static void write_file(const struct source_file *file, const bool *wanted, size_t size_limit, struct buffer *out)
{
    json_open(out, NULL, '{');
    json_string(out, "file", file->path);
    json_bool(out, "changed", file->changed);
    json_open(out, "lines", '{');
    for (size_t start = 0, number = 1; start < file->text.size && out->size < size_limit; number++) {
        const char *line = file->text.data + start;
        const char *end = memchr(line, '\n', file->text.size - start);
        size_t length = end ? (size_t)(end - line) : file->text.size - start;
        if (wanted[number])
            write_line(out, number, line, length);
        start += length + 1;
    }
    json_close(out, '}');
    json_close(out, '}');
}

/* False if memory runs out. */
static bool embed(const prof_profile *profile, const bool *is_hot, const char *path, size_t limit, struct buffer *out)
{
    struct source_file file = {.path = path};
    errno = 0;
    bool readable = read_source(profile, &file);
    bool *wanted = readable ? choose_lines(profile, is_hot, &file) : NULL;
    bool had_memory = readable ? wanted != NULL : !file.text.failed && errno != ENOMEM;
    if (wanted)
        write_file(&file, wanted, limit, out);
    free(wanted);
    buffer_free(&file.text);
    return had_memory;
}

static bool is_first_of_its_file(const prof_profile *profile, const struct ranked_function *hot, size_t rank)
{
    for (size_t i = 0; i < rank; i++)
        if (profile->functions[hot[i].index].file == profile->functions[hot[rank].index].file)
            return false;
    return true;
}

prof_status sources_write(const prof_profile *profile, struct buffer *out)
{
    struct ranked_function hot[MAX_FUNCTIONS] = {0};
    prof_status status = getauxval(AT_SECURE) ? PROF_OK : rank_functions(profile, hot);
    if (status != PROF_OK)
        return status;
    bool *is_hot = calloc(profile->function_count, sizeof *is_hot);
    if (!is_hot)
        return fail_no_memory();
    size_t count = 0;
    for (; count < MAX_FUNCTIONS && hot[count].index != 0; count++)
        is_hot[hot[count].index] = true;

    size_t limit = out->size + MAX_EMBEDDED_BYTES;
    for (size_t i = 0; i < count && out->size < limit && status == PROF_OK; i++) {
        const char *path = profile->functions[hot[i].index].file;
        if (is_first_of_its_file(profile, hot, i) && !embed(profile, is_hot, path, limit, out))
            status = fail_no_memory();
    }
    free(is_hot);
    return status;
}
