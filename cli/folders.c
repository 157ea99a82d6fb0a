#include "cli/folders.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/array.h"
#include "base/io.h"
#include "base/text.h"
#include "formats/format.h"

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

static bool is_wanted(const char *path)
{
    const struct format *own = formats_for_path(path), *better;
    for (size_t i = 0; !own->recognises_unreadable && i < ARRAY_LENGTH(preferred_formats); i++) {
        if (strcmp(own->name, preferred_formats[i]) == 0)
            return true;
        if (formats_find(preferred_formats[i], &better) == PROF_OK && exists_as(path, better))
            return false;
    }
    return false;
}

/* The folded stacks of a process that recorded nothing. */
static bool is_idle(const char *path, const struct stat *file)
{
    return file->st_size == 0 && strcmp(formats_for_path(path)->name, "folded") == 0;
}

static int by_name(const void *one, const void *other)
{
    return strverscmp(*(const char *const *)one, *(const char *const *)other);
}

static prof_status list_folder(const char *folder, struct buffer *paths);

/* A series has a link to its latest file, which must not count twice. */
static prof_status list_entry(const char *folder, const char *name, struct buffer *paths)
{
    struct buffer path = {0};
    struct stat file;
    buffer_printf(&path, "%s%s%s", folder, ends_with(folder, "/") ? "" : "/", name);
    prof_status status = buffer_status(&path);
    if (status == PROF_OK && lstat(path.data, &file) != 0)
        status = errno == ENOENT ? PROF_OK : fail_errno(PROF_ERR_IO, errno, "Can't read %s", path.data);
    else if (status == PROF_OK && S_ISDIR(file.st_mode))
        status = list_folder(path.data, paths);
    else if (status == PROF_OK && S_ISREG(file.st_mode) && is_wanted(path.data) && !is_idle(path.data, &file))
        buffer_append(paths, path.data, path.size + 1);
    buffer_free(&path);
    return status;
}

static prof_status list_folder(const char *folder, struct buffer *paths)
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
        status = list_entry(folder, sorted[i], paths);
    buffer_free(&order);
    buffer_free(&names);
    return status;
}

prof_status folder_list_profiles(const char *folder, struct buffer *paths)
{
    const size_t size_before = paths->size;
    prof_status status = list_folder(folder, paths);
    if (status == PROF_OK)
        status = buffer_status(paths);
    if (status == PROF_OK && paths->size == size_before)
        return fail(PROF_ERR_INVALID, "The folder %s holds no file with the extension of a profile, such as .pb.gz",
                    folder);
    return status;
}
