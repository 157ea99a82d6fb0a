#include "options/config.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/io.h"

#define LARGEST_FILE ((size_t)16 << 20)

static prof_status refuse_path(int error, const char *what, const char *path)
{
    return fail_errno(error == ENOMEM ? PROF_ERR_NOMEM : PROF_ERR_IO, error, "Can't read the %s \"%s\"", what, path);
}

static prof_status read_one(const char *path, struct settings *settings, bool *found)
{
    /* Opening one may wait for ever, and only its first reader would get the text. */
    struct stat file;
    *found = stat(path, &file) == 0;
    if (*found && S_ISFIFO(file.st_mode))
        return fail(PROF_ERR_IO, "Can't read the config file \"%s\": it is a pipe, and must be a file", path);
    struct buffer bytes = {0};
    int error = read_path(path, LARGEST_FILE, &bytes);
    *found = error != ENOENT;
    prof_status status = PROF_OK;
    if (error == 0)
        status = config_parse(buffer_text(&bytes), bytes.size, path, settings);
    else if (*found)
        status = refuse_path(error, "config file", path);
    buffer_free(&bytes);
    return status;
}

/* Hidden files are editors' locks and backups. */
bool config_is_drop_in(const char *name)
{
    const char *dot = strrchr(name, '.');
    return name[0] != '.' && dot && strcmp(dot, DROP_IN_SUFFIX) == 0;
}

/* The first in byte order after `previous`, or NULL. There are only a few. */
static const char *next_drop_in(const struct buffer *names, const char *previous)
{
    const char *next = NULL;
    FOR_EACH_NAME(name, names) {
        if (config_is_drop_in(name) && strcmp(name, previous) > 0 && (!next || strcmp(name, next) < 0))
            next = name;
    }
    return next;
}

static prof_status read_drop_in(const char *folder, const char *name, struct settings *settings)
{
    struct buffer path = {0};
    buffer_printf(&path, "%s/%s", folder, name);
    bool found;
    prof_status status = buffer_status(&path);
    if (status == PROF_OK)
        status = read_one(path.data, settings, &found);
    buffer_free(&path);
    return status;
}

static prof_status read_drop_ins(const char *folder, struct settings *settings)
{
    struct buffer names = {0};
    int error = read_folder(folder, &names);
    bool is_fine = error == 0 || error == ENOENT || error == ENOTDIR;
    prof_status status = is_fine ? PROF_OK : refuse_path(error, "folder of drop-ins", folder);
    for (const char *name = ""; status == PROF_OK && (name = next_drop_in(&names, name));)
        status = read_drop_in(folder, name, settings);
    buffer_free(&names);
    return status;
}

prof_status config_read(const char *path, struct settings *settings, bool *found)
{
    struct buffer folder = {0};
    buffer_printf(&folder, "%s" DROP_IN_FOLDER_SUFFIX, path);
    prof_status status = read_one(path, settings, found);
    if (status == PROF_OK && *found && (status = buffer_status(&folder)) == PROF_OK)
        status = read_drop_ins(folder.data, settings);
    buffer_free(&folder);
    if (status != PROF_OK)
        settings_free(settings);
    return status;
}
