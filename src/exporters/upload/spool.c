#include "exporters/upload/spool.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fnv.h"
#include "base/io.h"
#include "base/text.h"
#include "exporters/file_name.h"
#include "exporters/file_store.h"
#include "exporters/upload/spool_entry.h"
#include "process/background.h"
#include "runtime/clock.h"

#define MAX_ENTRY_BYTES ((size_t)1 << 30)
#define STORE_TRIES 3

prof_status spool_open(const struct output_file *file, const struct upload_target *target, struct spool *spool)
{
    *spool = (struct spool){0};
    if (!file || file->is_stream)
        return PROF_OK;
    spool->folder = file_name_expand(file->pattern, (struct file_stamp){0});
    if (!spool->folder)
        return fail_no_memory();
    strrchr(spool->folder, '/')[1] = '\0';
    const struct endpoint *endpoint = &target->endpoint;
    spool->key = hash_text(hash_text(0, endpoint->url), endpoint_name(endpoint));
    for (size_t index = 0; index < endpoint->header_count; index++)
        if (starts_with(endpoint->headers[index], "X-Scope-OrgID:"))
            spool->key = hash_text(spool->key, endpoint->headers[index]);
    for (size_t index = 0; index < target->tags.count; index++)
        if (strcmp(target->tags.items[index].key, "service") == 0)
            spool->key = hash_text(spool->key, target->tags.items[index].value);
    return PROF_OK;
}

void spool_close(struct spool *spool)
{
    free(spool->folder);
    *spool = (struct spool){0};
}

/* ---- The folder ---- */

/* A name that is too long is left empty, and so names nothing. */
struct spool_path {
    char text[PATH_MAX];
};

static struct spool_path path_in(const char *folder, const char *name)
{
    struct spool_path path;
    if ((size_t)snprintf(path.text, sizeof path.text, "%s%s", folder, name) >= sizeof path.text)
        path.text[0] = '\0';
    return path;
}

static struct spool_path entries_path(const struct spool *spool)
{
    char name[64];
    snprintf(name, sizeof name, ".prof-unsent-%u-%016" PRIx64, geteuid(), spool->key);
    return path_in(spool->folder, name);
}

/*
 * The profiles' folder may be shared with other users, who must not choose what we send or remove. And an entry that
 * we can't remove would be tried without end.
 */
static bool is_private(const struct stat *folder)
{
    return S_ISDIR(folder->st_mode) && folder->st_uid == geteuid() &&
           (folder->st_mode & (S_IWUSR | S_IWGRP | S_IWOTH)) == S_IWUSR;
}

static DIR *open_entries(const struct spool *spool)
{
    int descriptor = open(entries_path(spool).text, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (descriptor < 0)
        return NULL;
    struct stat found;
    DIR *entries = fstat(descriptor, &found) == 0 && is_private(&found) ? fdopendir(descriptor) : NULL;
    if (!entries)
        close(descriptor);
    return entries;
}

/* 0 if there is no such file. */
static uint64_t written_ns(int folder, const char *path)
{
    struct stat file;
    if (fstatat(folder, path, &file, AT_SYMLINK_NOFOLLOW) != 0)
        return 0;
    return (uint64_t)file.st_mtim.tv_sec * NS_PER_S + (uint64_t)file.st_mtim.tv_nsec;
}

/* An entry is called TIME-NAME, after its profile's first file. NULL for any other name. */
static const char *profile_of(const char *entry)
{
    size_t digits = strspn(entry, "0123456789");
    return digits > 0 && entry[digits] == '-' ? entry + digits + 1 : NULL;
}

/* Whether its profile has been removed, as `keep` does with old ones, or replaced. */
static bool is_orphan(const struct spool *spool, const char *entry)
{
    errno = 0;
    uint64_t found_ns = written_ns(AT_FDCWD, path_in(spool->folder, profile_of(entry)).text);
    return (found_ns || errno == ENOENT) && found_ns != strtoull(entry, NULL, 10);
}

/* One that was removed before we got its lock has been sent by someone else. */
static int lock_entry(DIR *entries, const char *name)
{
    int descriptor = openat(dirfd(entries), name, O_RDWR | O_NOFOLLOW | O_CLOEXEC);
    struct stat file;
    if (descriptor < 0 || (flock(descriptor, LOCK_EX | LOCK_NB) == 0 && fstat(descriptor, &file) == 0 && file.st_nlink))
        return descriptor;
    close(descriptor);
    return -1;
}

/* The next entry. It removes the orphans that it meets, and then sets `*has_cancelled`. */
static const char *next_entry(const struct spool *spool, DIR *entries, bool *has_cancelled)
{
    for (const struct dirent *entry; (entry = readdir(entries));) {
        if (!profile_of(entry->d_name))
            continue;
        if (!is_orphan(spool, entry->d_name))
            return entry->d_name;
        /* One that is locked is no loss: it is being sent, and its sender removes the files first. */
        int descriptor = lock_entry(entries, entry->d_name);
        unlinkat(dirfd(entries), entry->d_name, 0);
        if (descriptor >= 0) {
            *has_cancelled = true;
            close(descriptor);
        }
    }
    return NULL;
}

/* ---- Adding ---- */

/* Another process may remove the folder, when it finds that empty, just after we have made it. */
static prof_status store(const struct spool *spool, const char *path, const struct buffer *bytes)
{
    prof_status status = PROF_ERR_IO;
    for (int tries = 0; status == PROF_ERR_IO && tries < STORE_TRIES; tries++) {
        struct spool_path folder = entries_path(spool);
        struct stat found;
        mkdir(folder.text, 0700);
        if (lstat(folder.text, &found) == 0 && is_private(&found))
            status = file_store(path, FILE_PRIVATE, bytes);
        else
            set_error("Can't make the private folder \"%s\"", folder.text);
    }
    return status;
}

prof_status spool_add(const struct spool *spool, const struct written_files *files, const struct upload *upload,
                      size_t first, bool removes_files)
{
    if (!spool->folder || first == upload->count)
        return PROF_OK;
    struct buffer path = {0}, bytes = {0};
    buffer_printf(&path, "%s/%" PRIu64 "-%s", entries_path(spool).text, written_ns(AT_FDCWD, files->paths[0]),
                  path_file_name(files->paths[0]));
    spool_entry_encode(clock_ns(CLOCK_REALTIME) / NS_PER_S + upload->lifetime_s, removes_files ? files : NULL, upload,
                       first, &bytes);
    prof_status status = path.failed || bytes.failed ? fail_no_memory() : store(spool, path.data, &bytes);
    buffer_free(&path);
    buffer_free(&bytes);
    return status;
}

/* Only on a thread of ours, which has descriptors of its own. */
bool spool_prune(const struct spool *spool)
{
    DIR *entries = spool->folder && background_is_caller() ? open_entries(spool) : NULL;
    if (!entries)
        return false;
    bool has_cancelled = false;
    while (next_entry(spool, entries, &has_cancelled))
        continue;
    closedir(entries);
    return has_cancelled;
}

/* ---- Sending ---- */

struct claim {
    int descriptor; /* which holds the lock, so that a crash lets go of it; -1 if there is none */
    uint64_t tried_ns;
    char name[NAME_MAX + 1];
};

static struct claim claim_oldest(const struct spool *spool, DIR *entries, bool *has_cancelled)
{
    struct claim claim = {.descriptor = -1, .tried_ns = UINT64_MAX};
    for (const char *name; (name = next_entry(spool, entries, has_cancelled));) {
        uint64_t tried_ns = written_ns(dirfd(entries), name);
        int descriptor = tried_ns < claim.tried_ns ? lock_entry(entries, name) : -1;
        if (descriptor < 0)
            continue;
        if (claim.descriptor >= 0)
            close(claim.descriptor);
        claim = (struct claim){.descriptor = descriptor, .tried_ns = tried_ns};
        memcpy(claim.name, name, strlen(name) + 1);
    }
    return claim;
}

/* With each file goes the link to the latest of its series, if that is the file. */
static void remove_files(const struct spool *spool, const struct written_files *files)
{
    DIR *folder = files->count ? opendir(spool->folder) : NULL;
    if (!folder)
        return;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        char target[NAME_MAX + 1] = "";
        if (strstr(entry->d_name, "latest") && readlinkat(dirfd(folder), entry->d_name, target, NAME_MAX) < 0)
            target[0] = '\0';
        for (size_t index = 0; index < files->count; index++)
            if (strcmp(entry->d_name, files->paths[index]) == 0 || strcmp(target, files->paths[index]) == 0)
                unlinkat(dirfd(folder), entry->d_name, 0);
    }
    closedir(folder);
}

/* Each request is cut off the file once it is accepted, so that none is sent twice. A bad one stops no other. */
static enum spool_outcome send_requests(int descriptor, const struct spool_entry *entry,
                                        const struct endpoint *endpoint, http_stop_test should_stop)
{
    bool has_refusal = false;
    for (size_t index = entry->upload.count; index-- > 0;) {
        struct http_result result = http_post(endpoint, &entry->upload.requests[index], should_stop);
        bool is_too_old = result.cause > 0 && clock_ns(CLOCK_REALTIME) / NS_PER_S > entry->expires_unix_s;
        if (http_blames_request(result))
            has_refusal = true;
        else if (result.outcome != HTTP_ACCEPTED)
            return has_refusal || is_too_old ? SPOOL_DROPPED : SPOOL_FAILED;
        if (ftruncate(descriptor, (off_t)entry->starts[index]) != 0 && index > 0) {
            set_error_errno(errno, "Can't record which parts have been sent");
            return SPOOL_DROPPED;
        }
    }
    return has_refusal ? SPOOL_DROPPED : SPOOL_SENT;
}

static enum spool_outcome send_entry(const struct spool *spool, const struct claim *claim,
                                     const struct endpoint *endpoint, http_stop_test should_stop)
{
    struct buffer bytes = {0};
    struct spool_entry entry = {0};
    int error = read_all(claim->descriptor, MAX_ENTRY_BYTES, &bytes);
    prof_status status =
        error ? fail_errno(error == EFBIG ? PROF_ERR_INVALID : PROF_ERR_IO, error, "Can't read its requests")
              : spool_entry_decode(buffer_text(&bytes), bytes.size, &entry);
    buffer_free(&bytes);
    enum spool_outcome outcome = status == PROF_OK ? send_requests(claim->descriptor, &entry, endpoint, should_stop)
                                 : status == PROF_ERR_INVALID ? SPOOL_DROPPED
                                                              : SPOOL_FAILED;
    if (outcome == SPOOL_SENT && !is_orphan(spool, claim->name))
        remove_files(spool, &entry.files);
    if (outcome == SPOOL_DROPPED)
        set_error("\"%s%s\" stays on disk, and will not be sent: %s", spool->folder, profile_of(claim->name),
                  prof_last_error());
    spool_entry_free(&entry);
    return outcome;
}

enum spool_outcome spool_send_one(const struct spool *spool, const struct endpoint *endpoint,
                                  http_stop_test should_stop, bool *has_cancelled)
{
    DIR *entries = spool->folder ? open_entries(spool) : NULL;
    if (!entries)
        return SPOOL_IDLE;
    struct claim claim = claim_oldest(spool, entries, has_cancelled);
    enum spool_outcome outcome = claim.descriptor < 0 ? SPOOL_IDLE : send_entry(spool, &claim, endpoint, should_stop);
    if (outcome == SPOOL_FAILED)
        futimens(claim.descriptor, NULL); /* to the back, in case the fault is its own */
    else if (outcome != SPOOL_IDLE)
        unlinkat(dirfd(entries), claim.name, 0);
    if (claim.descriptor >= 0)
        close(claim.descriptor);
    closedir(entries);
    rmdir(entries_path(spool).text); /* if it is empty */
    return outcome;
}
