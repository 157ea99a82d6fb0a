#include "cli/folders.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/array.h"
#include "base/io.h"
#include "base/text.h"
#include "cli/terminal.h"
#include "formats/format.h"
#include "formats/values.h"

/* The fullest first. */
static const char *const preferred_formats[] = {"pprof", "html", "callgrind", "folded"};

bool is_folder(const char *path)
{
    struct stat file;
    return strcmp(path, "-") != 0 && stat(path, &file) == 0 && S_ISDIR(file.st_mode);
}

static bool exists_as(const char *path, const struct format *format)
{
    bool exists = false;
    for (size_t i = 0; !exists && i < ARRAY_LENGTH(format->extensions) && format->extensions[i]; i++) {
        struct buffer other = {0};
        buffer_printf(&other, "%.*s%s", (int)(formats_extension_of(path) - path), path, format->extensions[i]);
        exists = !other.failed && access(other.data, F_OK) == 0;
        buffer_free(&other);
    }
    return exists;
}

static bool has_fuller_copy(const char *path)
{
    const struct format *own = formats_for_path(path), *better;
    for (size_t i = 0; i < ARRAY_LENGTH(preferred_formats) && strcmp(own->name, preferred_formats[i]) != 0; i++)
        if (formats_find(preferred_formats[i], &better) == PROF_OK && exists_as(path, better))
            return true;
    return false;
}

/* As a series has to its latest file, which must not count twice. */
static bool links_to_sibling(const char *path)
{
    char target[PATH_MAX];
    const ssize_t length = readlink(path, target, sizeof target);
    return length > 0 && !memchr(target, '/', (size_t)length);
}

enum omission {
    OMITTED_EMPTY,
    OMITTED_LINK,
    OMITTED_OTHER,
    OMISSION_KINDS
};

static const char *const omission_causes[OMISSION_KINDS] = {
    [OMITTED_EMPTY] = "it is empty, so whatever wrote it recorded nothing, or failed",
    [OMITTED_LINK] = "it is a link. To read it, name it",
    [OMITTED_OTHER] = "it lacks the extension of a profile that can be read. If it is one, name it",
};

struct listing {
    struct buffer *paths;
    struct omitted {
        size_t count;
        struct buffer first;
    } omitted[OMISSION_KINDS];
};

static void omit(struct listing *listing, enum omission kind, const char *path)
{
    if (listing->omitted[kind].count++ == 0)
        buffer_append_text(&listing->omitted[kind].first, path);
}

/* A process that recorded nothing leaves empty folded stacks, which must not stop the merge of the others. */
static void list_file(const char *path, const struct stat *file, struct listing *listing)
{
    const struct format *format = formats_for_path(path);
    if (has_fuller_copy(path) || (S_ISLNK(file->st_mode) && links_to_sibling(path)))
        return;
    if (S_ISLNK(file->st_mode))
        omit(listing, OMITTED_LINK, path);
    else if (format->recognises_unreadable)
        omit(listing, OMITTED_OTHER, path);
    else if (file->st_size == 0 && strcmp(format->name, "folded") == 0)
        omit(listing, OMITTED_EMPTY, path);
    else
        buffer_append(listing->paths, path, strlen(path) + 1);
}

static void report_omissions(struct listing *listing)
{
    for (enum omission kind = 0; kind < OMISSION_KINDS; kind++) {
        struct omitted *omitted = &listing->omitted[kind];
        if (omitted->count > 1)
            buffer_printf(&omitted->first, ", and %s more like it", format_count(omitted->count - 1).text);
        if (omitted->count > 0)
            complain("Passed over %s: %s", buffer_text(&omitted->first), omission_causes[kind]);
        buffer_free(&omitted->first);
    }
}

static int by_name(const void *one, const void *other)
{
    return strverscmp(*(const char *const *)one, *(const char *const *)other);
}

static prof_status list_folder(const char *folder, struct listing *listing);

static prof_status list_entry(const char *folder, const char *name, struct listing *listing)
{
    struct buffer path = {0};
    struct stat file;
    buffer_printf(&path, "%s%s%s", folder, ends_with(folder, "/") ? "" : "/", name);
    prof_status status = buffer_status(&path);
    if (status == PROF_OK && lstat(path.data, &file) != 0)
        status = errno == ENOENT ? PROF_OK : fail_errno(PROF_ERR_IO, errno, "Can't read %s", path.data);
    else if (status == PROF_OK && S_ISDIR(file.st_mode))
        status = list_folder(path.data, listing);
    else if (status == PROF_OK && (S_ISREG(file.st_mode) || S_ISLNK(file.st_mode)))
        list_file(path.data, &file, listing);
    buffer_free(&path);
    return status;
}

static prof_status list_folder(const char *folder, struct listing *listing)
{
    struct buffer names = {0}, order = {0};
    int error = read_folder(folder, &names);
    FOR_EACH_NAME(name, &names)
        if (name[0] != '.')
            buffer_append(&order, &name, sizeof name);
    prof_status status = error ? fail_errno(PROF_ERR_IO, error, "Can't read %s", folder) : buffer_status(&order);
    const char **sorted = (const char **)(void *)order.data;
    const size_t count = order.size / sizeof *sorted;
    if (count > 1)
        qsort(sorted, count, sizeof *sorted, by_name);
    for (size_t i = 0; status == PROF_OK && i < count; i++)
        status = list_entry(folder, sorted[i], listing);
    buffer_free(&order);
    buffer_free(&names);
    return status;
}

prof_status folder_list_profiles(const char *folder, struct buffer *paths)
{
    const size_t size_before = paths->size;
    struct listing listing = {.paths = paths};
    prof_status status = list_folder(folder, &listing);
    report_omissions(&listing);
    if (status == PROF_OK)
        status = buffer_status(paths);
    if (status == PROF_OK && paths->size == size_before)
        return fail(PROF_ERR_INVALID, "The folder %s holds no file to read; a profile has an extension such as .pb.gz",
                    folder);
    return status;
}
