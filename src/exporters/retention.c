#include "exporters/retention.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <utlist.h>

#include "base/io.h"
#include "base/text.h"
#include "exporters/file_name.h"
#include "runtime/descriptors.h"

/* A small folder is read at each addition. A larger one is read less often, so that this is the mean cost of one. */
#define ENTRIES_READ_PER_ADDITION 256

#define CLOCK_STEP_S 30

struct retained_file {
    struct retained_file *prev, *next;
    struct timespec written;
    char name[];
};

/* With its slash. NULL if memory runs out. */
static char *folder_of(const char *pattern)
{
    char *path = file_name_expand(pattern, (struct file_stamp){0});
    if (path)
        strrchr(path, '/')[1] = '\0';
    return path;
}

uint64_t retention_highest_number(const char *pattern)
{
    struct buffer names = {0};
    char *folder = folder_of(pattern);
    if (folder)
        read_folder(folder, &names);
    const pid_t pid = getpid();
    uint64_t highest = 0;
    FOR_EACH_NAME(name, &names) {
        struct file_stamp stamp = {.pid = pid};
        if (file_name_match(path_file_name(pattern), name, &stamp) && stamp.pid == pid && stamp.sequence > highest)
            highest = stamp.sequence;
    }
    buffer_free(&names);
    free(folder);
    return highest;
}

static prof_status append(struct retention *shelf, const char *name, struct timespec written)
{
    size_t size = strlen(name) + 1;
    struct retained_file *file = malloc(sizeof *file + size);
    if (!file)
        return fail_no_memory();
    file->written = written;
    memcpy(file->name, name, size);
    DL_APPEND(shelf->files, file);
    shelf->count++;
    return PROF_OK;
}

static void forget_oldest(struct retention *shelf)
{
    struct retained_file *oldest = shelf->files;
    DL_DELETE(shelf->files, oldest);
    shelf->count--;
    free(oldest);
}

/* A file's time moves only on a tick, so the numbers in the names break ties. */
static int compare_age(const struct retained_file *one, const struct retained_file *other)
{
    if (one->written.tv_sec != other->written.tv_sec)
        return one->written.tv_sec < other->written.tv_sec ? -1 : 1;
    if (one->written.tv_nsec != other->written.tv_nsec)
        return one->written.tv_nsec < other->written.tv_nsec ? -1 : 1;
    return strverscmp(one->name, other->name);
}

static void sort_by_age(struct retention *shelf)
{
    DL_SORT(shelf->files, compare_age);
}

static bool is_named_as(struct series series, const char *name)
{
    struct file_stamp unused;
    return file_name_match(path_file_name(series.patterns[0]), name, &unused) ||
           file_name_match(path_file_name(series.patterns[1]), name, &unused);
}

/* A file from well after our newest was written before the clock was set back, and must not outlive the new ones. */
static struct timespec time_written(const struct stat *file, const struct stat *newest)
{
    struct timespec written = file->st_mtim;
    if (written.tv_sec > newest->st_mtim.tv_sec + CLOCK_STEP_S)
        written.tv_sec -= INT32_MAX;
    return written;
}

/* A file is ours if it has one of our names, and the owner and mode that this file system gave to our newest. */
static prof_status look(struct retention *shelf, struct series series, int folder, const char *newest_name)
{
    struct stat newest, found;
    retention_free(shelf);
    if (fstatat(folder, newest_name, &newest, AT_SYMLINK_NOFOLLOW) != 0 || !S_ISREG(newest.st_mode))
        return PROF_OK;
    prof_status status = PROF_OK;
    size_t entries = 0;
    struct buffer names = {0};
    read_all_names(folder, &names);
    FOR_EACH_NAME(name, &names) {
        entries++;
        if (status == PROF_OK && is_named_as(series, name) && fstatat(folder, name, &found, AT_SYMLINK_NOFOLLOW) == 0 &&
            found.st_uid == newest.st_uid && found.st_mode == newest.st_mode)
            status = append(shelf, name, time_written(&found, &newest));
    }
    buffer_free(&names);
    sort_by_age(shelf);
    shelf->additions_until_look = status == PROF_OK ? entries / ENTRIES_READ_PER_ADDITION : 0;
    return status;
}

static prof_status trim(struct retention *shelf, int folder, uint64_t keep)
{
    prof_status status = PROF_OK;
    for (; shelf->files && shelf->count > keep; forget_oldest(shelf))
        if (unlinkat(folder, shelf->files->name, 0) != 0 && errno != ENOENT)
            status = fail_errno(PROF_ERR_IO, errno, "Can't remove the old profile \"%s\"", shelf->files->name);
    return status;
}

struct addition {
    struct retention *shelf;
    struct series series;
    const char *name;
    uint64_t keep;
    prof_status status;
};

static int add_in_folder(int folder, void *argument)
{
    struct addition *addition = argument;
    struct retention *shelf = addition->shelf;
    if (shelf->additions_until_look > 0) {
        shelf->additions_until_look--;
        addition->status = append(shelf, addition->name, (struct timespec){0});
    } else {
        addition->status = look(shelf, addition->series, folder, addition->name);
    }
    if (addition->status == PROF_OK)
        addition->status = trim(shelf, folder, addition->keep);
    return 0;
}

prof_status retention_add(struct retention *shelf, struct series series, const char *path, uint64_t keep)
{
    struct addition addition = {shelf, series, path_file_name(path), keep, PROF_OK};
    char *folder = folder_of(series.patterns[0]);
    int error = folder ? with_open_file(folder, O_RDONLY | O_DIRECTORY, 0, add_in_folder, &addition) : ENOMEM;
    free(folder);
    if (error)
        return fail_errno(PROF_ERR_IO, error, "Can't list the folder of \"%s\" as user %u, so old profiles stay", path,
                          geteuid());
    return addition.status;
}

void retention_free(struct retention *shelf)
{
    while (shelf->files)
        forget_oldest(shelf);
    shelf->additions_until_look = 0;
}
