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
int config_is_drop_in(const struct dirent *entry)
{
    const char *dot = strrchr(entry->d_name, '.');
    return entry->d_name[0] != '.' && dot && strcmp(dot, DROP_IN_SUFFIX) == 0;
}

/* Not alphasort, whose order depends on the locale. */
static int by_name(const struct dirent **left, const struct dirent **right)
{
    return strcmp((*left)->d_name, (*right)->d_name);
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
    struct dirent **entries;
    int count = scandir(folder, &entries, config_is_drop_in, by_name);
    if (count < 0)
        return errno == ENOENT || errno == ENOTDIR ? PROF_OK : refuse_path(errno, "folder of drop-ins", folder);
    prof_status status = PROF_OK;
    for (int index = 0; index < count; index++) {
        if (status == PROF_OK)
            status = read_drop_in(folder, entries[index]->d_name, settings);
        free(entries[index]);
    }
    free(entries);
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
