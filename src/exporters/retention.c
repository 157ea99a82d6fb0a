#include "exporters/retention.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <utlist.h>

#include "base/text.h"
#include "exporters/file_name.h"

/* A small folder is read at each addition. A larger one is read less often, so that this is the mean cost of one. */
#define ENTRIES_READ_PER_ADDITION 256

#define CLOCK_STEP_S 30

struct retained_file {
    struct retained_file *prev, *next;
    struct timespec written;
    char name[];
};

static DIR *open_folder_of(const char *pattern)
{
    char *path = file_name_expand(pattern, (struct file_stamp){0});
    if (!path)
        return NULL;
    strrchr(path, '/')[1] = '\0';
    DIR *folder = opendir(path);
    free(path);
    return folder;
}

uint64_t retention_highest_number(const char *pattern)
{
    DIR *folder = open_folder_of(pattern);
    if (!folder)
        return 0;
    const pid_t pid = getpid();
    uint64_t highest = 0;
    for (struct dirent *entry; (entry = readdir(folder));) {
        struct file_stamp stamp = {.pid = pid};
        if (file_name_match(path_file_name(pattern), entry->d_name, &stamp) && stamp.pid == pid &&
            stamp.sequence > highest)
            highest = stamp.sequence;
    }
    closedir(folder);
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
static prof_status look(struct retention *shelf, struct series series, DIR *folder, const char *newest_name)
{
    struct stat newest, found;
    retention_free(shelf);
    if (fstatat(dirfd(folder), newest_name, &newest, AT_SYMLINK_NOFOLLOW) != 0 || !S_ISREG(newest.st_mode))
        return PROF_OK;
    prof_status status = PROF_OK;
    size_t entries = 0;
    for (struct dirent *entry; status == PROF_OK && (entry = readdir(folder)); entries++) {
        if (is_named_as(series, entry->d_name) &&
            fstatat(dirfd(folder), entry->d_name, &found, AT_SYMLINK_NOFOLLOW) == 0 && found.st_uid == newest.st_uid &&
            found.st_mode == newest.st_mode)
            status = append(shelf, entry->d_name, time_written(&found, &newest));
    }
    sort_by_age(shelf);
    shelf->additions_until_look = status == PROF_OK ? entries / ENTRIES_READ_PER_ADDITION : 0;
    return status;
}

static prof_status trim(struct retention *shelf, DIR *folder, uint64_t keep)
{
    prof_status status = PROF_OK;
    for (; shelf->files && shelf->count > keep; forget_oldest(shelf))
        if (unlinkat(dirfd(folder), shelf->files->name, 0) != 0 && errno != ENOENT)
            status = fail_errno(PROF_ERR_IO, errno, "Can't remove the old profile \"%s\"", shelf->files->name);
    return status;
}

prof_status retention_add(struct retention *shelf, struct series series, const char *path, uint64_t keep)
{
    DIR *folder = open_folder_of(series.patterns[0]);
    if (!folder)
        return fail_errno(PROF_ERR_IO, errno, "Can't list the folder of \"%s\" as user %u, so old profiles stay", path,
                          geteuid());
    prof_status status;
    if (shelf->additions_until_look > 0) {
        shelf->additions_until_look--;
        status = append(shelf, path_file_name(path), (struct timespec){0});
    } else {
        status = look(shelf, series, folder, path_file_name(path));
    }
    if (status == PROF_OK)
        status = trim(shelf, folder, keep);
    closedir(folder);
    return status;
}

void retention_free(struct retention *shelf)
{
    while (shelf->files)
        forget_oldest(shelf);
    shelf->additions_until_look = 0;
}
