#include "exporters/rotation.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/log.h"
#include "exporters/file_name.h"
#include "exporters/file_store.h"

struct spelling {
    bool with_pid, with_number;
};

static prof_status check_series(const struct output_file *file)
{
    char *folder = strndup(file->pattern, strlen(file->pattern) - strlen(basename(file->pattern)));
    prof_status status = folder ? PROF_OK : fail_no_memory();
    if (folder && file_name_varies(folder))
        status = fail(PROF_ERR_INVALID,
                      "The output \"%s\" has a pattern in its folder, but a series of profiles stays in one: move the "
                      "pattern to the file's name",
                      file->pattern);
    free(folder);
    return status;
}

prof_status rotation_open(const struct file_request *request, uint64_t keep, bool is_child, struct rotation *rotation)
{
    *rotation = (struct rotation){.keep = keep, .is_child = is_child};
    prof_status status = file_target_open(request, &rotation->given);
    if (status == PROF_OK && keep)
        status = check_series(&rotation->given.files[0]);
    if (status != PROF_OK)
        rotation_close(rotation);
    return status;
}

/* Takes `pattern`, which may be NULL. */
static char *ensure_letter(char *pattern, char letter)
{
    if (!pattern || file_name_uses(pattern, letter))
        return pattern;
    char *longer = file_name_with(pattern, letter);
    free(pattern);
    return longer;
}

static char *spell(const struct output_file *file, struct spelling spelling)
{
    char *pattern = strdup(file->pattern);
    if (spelling.with_pid && !file->is_stream)
        pattern = ensure_letter(pattern, 'p');
    if (spelling.with_number && !file->is_stream)
        pattern = ensure_letter(pattern, 'n');
    return pattern;
}

static prof_status name_files(const struct rotation *rotation, bool with_number, struct written_files *files)
{
    struct file_stamp stamp = {.pid = getpid(), .time = time(NULL), .sequence = rotation->last_number};
    written_files_free(files);
    for (size_t index = 0; index < rotation->given.count; index++) {
        char *pattern = spell(&rotation->given.files[index], (struct spelling){rotation->is_child, with_number});
        char *path = pattern ? file_name_expand(pattern, stamp) : NULL;
        free(pattern);
        if (!path)
            return fail_no_memory();
        files->paths[files->count++] = path;
    }
    return PROF_OK;
}

static bool any_exists(const struct rotation *rotation, const struct written_files *files)
{
    struct stat found;
    for (size_t index = 0; index < files->count; index++)
        if (!rotation->given.files[index].is_stream && lstat(files->paths[index], &found) == 0)
            return true;
    return false;
}

/* Goes on from the files of an earlier process with this name or pid, so that numbers keep the order of time. */
static prof_status find_last_number(struct rotation *rotation)
{
    char *pattern = spell(&rotation->given.files[0], (struct spelling){rotation->is_child, true});
    if (!pattern)
        return fail_no_memory();
    rotation->last_number = retention_highest_number(pattern);
    free(pattern);
    return PROF_OK;
}

/* Stores the first format under a name that nothing has, which claims the names of the others too. */
static prof_status claim(struct rotation *rotation, const struct buffer *bytes, struct written_files *files)
{
    const struct output_file *first = &rotation->given.files[0];
    bool with_number = rotation->keep || file_name_uses(first->pattern, 'n');
    if (first->is_stream || !(with_number || rotation->is_child || file_name_varies(first->pattern))) {
        prof_status status = name_files(rotation, false, files);
        return status == PROF_OK ? file_store(files->paths[0], FILE_PRIVATE, bytes) : status;
    }
    prof_status status = with_number && rotation->last_number == 0 ? find_last_number(rotation) : PROF_OK;
    for (bool is_taken = true; status == PROF_OK && is_taken; with_number = true) {
        rotation->last_number++;
        status = name_files(rotation, with_number, files);
        if (status == PROF_OK && !any_exists(rotation, files))
            status = file_store_new(files->paths[0], bytes, &is_taken);
    }
    return status;
}

static prof_status shelve(struct rotation *rotation, size_t index, const char *path)
{
    const struct output_file *file = &rotation->given.files[index];
    char *own = spell(file, (struct spelling){false, true});
    char *childs = spell(file, (struct spelling){true, true});
    char *link = own ? file_name_latest(own) : NULL;
    prof_status status = childs && link ? PROF_OK : fail_no_memory();
    if (status == PROF_OK) {
        prof_status linked = file_store_link(link, basename(path));
        status = retention_add(&rotation->shelves[index], (struct series){{own, childs}}, path, rotation->keep);
        status = status == PROF_OK ? linked : status;
    }
    free(own);
    free(childs);
    free(link);
    return status;
}

/* The profile itself is safe by now, so a failure is only worth a warning. */
static void tidy(struct rotation *rotation, size_t index, const char *path)
{
    if (!rotation->keep || rotation->given.files[index].is_stream || shelve(rotation, index, path) == PROF_OK)
        return;
    if (!rotation->has_warned)
        log_message(PROF_LOG_WARNING, "%s", prof_last_error());
    rotation->has_warned = true;
}

prof_status rotation_write(struct rotation *rotation, const prof_profile *profile, struct written_files *files)
{
    const bool is_new = files->count == 0;
    prof_status status = PROF_OK;
    for (size_t index = 0; index < rotation->given.count && status == PROF_OK; index++) {
        struct buffer bytes = {0};
        status = rotation->given.files[index].format->write(profile, &bytes);
        if (status == PROF_OK && is_new && index == 0)
            status = claim(rotation, &bytes, files);
        else if (status == PROF_OK)
            status = file_store(files->paths[index], FILE_PRIVATE, &bytes);
        buffer_free(&bytes);
        if (status == PROF_OK && is_new)
            tidy(rotation, index, files->paths[index]);
        if (status != PROF_OK && is_new && index == 0)
            written_files_free(files);
    }
    return status;
}

void rotation_after_fork(struct rotation *rotation)
{
    rotation->is_child = true;
    rotation->last_number = 0;
    memset(rotation->shelves, 0, sizeof rotation->shelves);
}

void rotation_close(struct rotation *rotation)
{
    file_target_close(&rotation->given);
    for (size_t index = 0; index < FORMAT_COUNT; index++)
        retention_free(&rotation->shelves[index]);
}

void written_files_free(struct written_files *files)
{
    while (files->count > 0)
        free(files->paths[--files->count]);
}
