#include "exporters/file_store.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/io.h"
#include "exporters/destination.h"
#include "runtime/descriptors.h"
#include "runtime/random.h"
#include "runtime/waits.h"

#define NAME_TRIES 100
#define PRIVATE_MODE 0600
#define SHARED_MODE 0666

prof_status file_store_make_folder(const char *path)
{
    if (access(path, F_OK) == 0)
        return PROF_OK;
    char *partial = strdup(path);
    if (!partial)
        return fail_no_memory();
    prof_status status = PROF_OK;
    for (size_t length = 1; status == PROF_OK && path[length - 1]; length++) {
        if (path[length] != '/' && path[length] != '\0')
            continue;
        partial[length] = '\0';
        int error = mkdir(partial, 0777) == 0 ? 0 : errno;
        if (error != 0 && access(partial, F_OK) != 0)
            status = fail_errno(PROF_ERR_IO, error, "Can't create the folder \"%s\" as user %u", partial, geteuid());
        partial[length] = path[length];
    }
    free(partial);
    return status;
}

prof_status file_store_check_new_folder(const char *path)
{
    char *parent = strdup(path);
    if (!parent)
        return fail_no_memory();
    int error;
    while ((error = access(parent, W_OK | X_OK) == 0 ? 0 : errno) == ENOENT && strlen(parent) > 1)
        parent[folder_length(parent)] = '\0';
    free(parent);
    return error ? fail_errno(PROF_ERR_IO, error, "Can't create the folder \"%s\" as user %u", path, geteuid())
                 : PROF_OK;
}

prof_status file_store_check(const char *path, enum file_policy policy, bool *is_stream)
{
    struct destination to;
    int error = destination_locate(path, policy, &to);
    *is_stream = to.descriptor >= 0 || destination_is_device_or_pipe(&to);
    prof_status status = destination_report(error ? error : destination_check(&to), path, &to);
    buffer_free(&to.path);
    return status;
}

static int write_bytes(int descriptor, void *argument)
{
    const struct buffer *bytes = argument;
    return write_all(descriptor, bytes->data, bytes->size);
}

struct stream_write {
    int descriptor;
    const struct buffer *bytes;
    int error;
};

static void write_to_programs_stream(void *argument)
{
    struct stream_write *stream = argument;
    /* What the program printed earlier comes first, unless that means waiting for another thread. */
    if (stream->descriptor == STDOUT_FILENO && ftrylockfile(stdout) == 0) {
        fflush_unlocked(stdout);
        funlockfile(stdout);
    }
    stream->error = write_all(stream->descriptor, stream->bytes->data, stream->bytes->size);
}

static int write_descriptor(int descriptor, const struct buffer *bytes)
{
    struct stream_write stream = {descriptor, bytes, 0};
    in_program_table(write_to_programs_stream, &stream);
    return stream.error;
}

/* A pipe that nobody reads must not hang the program, but its reader may be just starting. */
static int write_through(const struct destination *to, const struct buffer *bytes)
{
    for (int waited_ms = 0;; waited_ms++) {
        int error = with_open_file(to->path.data, O_WRONLY | O_NONBLOCK | O_NOFOLLOW, 0, write_bytes, (void *)bytes);
        if (error != ENXIO || !S_ISFIFO(to->mode) || waited_ms == WAIT_STUCK_NS / NS_PER_MS)
            return error;
        usleep(1000);
    }
}

static uint64_t random_name(void)
{
    static _Atomic uint64_t names;
    return mix_bits(mix_bits(clock_ns(CLOCK_REALTIME) + names++) ^ (uint64_t)getpid()) >> 24;
}

/* Creates and fills a file named `path`, random digits and `suffix`. A failure leaves no file. */
static int write_new(struct buffer *path, const char *suffix, mode_t mode, const struct buffer *bytes)
{
    size_t prefix_length = path->size;
    int error = EEXIST;
    for (int tries = 0; error == EEXIST && tries < NAME_TRIES; tries++) {
        buffer_truncate(path, prefix_length);
        buffer_printf(path, "%010" PRIx64 "%s", random_name(), suffix);
        if (path->failed)
            return ENOMEM;
        error = with_open_file(path->data, O_WRONLY | O_CREAT | O_EXCL, mode, write_bytes, (void *)bytes);
        if (error != 0 && error != EEXIST)
            unlink(path->data);
    }
    return error;
}

static int write_and_move(const char *path, mode_t mode, const struct buffer *bytes,
                          int (*move)(const char *from, const char *to))
{
    struct buffer temporary = {0};
    buffer_printf(&temporary, "%.*s/.prof-", folder_length(path), path);
    int error = write_new(&temporary, ".tmp", mode, bytes);
    if (error == 0 && move(temporary.data, path) != 0) {
        error = errno;
        unlink(temporary.data);
    }
    buffer_free(&temporary);
    return error;
}

static int replace(const char *path, mode_t mode, const struct buffer *bytes)
{
    return write_and_move(path, mode, bytes, rename);
}

/* NFS lacks the flag but has links. Some mounts of object stores have neither, and there we can only look first. */
static int rename_unless_taken(const char *from, const char *to)
{
    if (renameat2(AT_FDCWD, from, AT_FDCWD, to, RENAME_NOREPLACE) == 0)
        return 0;
    if (errno != EEXIST && link(from, to) == 0) {
        unlink(from);
        return 0;
    }
    struct stat found;
    if (errno != EEXIST && lstat(to, &found) != 0)
        return rename(from, to);
    errno = EEXIST;
    return -1;
}

static int write_destination(const struct destination *to, enum file_policy policy, const struct buffer *bytes)
{
    if (to->descriptor >= 0)
        return write_descriptor(to->descriptor, bytes);
    if (destination_is_device_or_pipe(to))
        return write_through(to, bytes);
    if (policy == FILE_PRIVATE)
        return replace(to->path.data, PRIVATE_MODE, bytes);
    /* A file that its owner has closed to others stays so. */
    return replace(to->path.data, to->mode ? to->mode & SHARED_MODE : SHARED_MODE, bytes);
}

prof_status file_store(const char *path, enum file_policy policy, const struct buffer *bytes)
{
    struct destination to;
    int error = destination_locate(path, policy, &to);
    prof_status status = destination_report(error ? error : write_destination(&to, policy, bytes), path, &to);
    buffer_free(&to.path);
    return status;
}

prof_status file_store_new(const char *path, const struct buffer *bytes, bool *is_taken)
{
    struct destination to = {.descriptor = -1};
    buffer_append_text(&to.path, path);
    int error = write_and_move(path, PRIVATE_MODE, bytes, rename_unless_taken);
    *is_taken = error == EEXIST;
    prof_status status = destination_report(*is_taken ? 0 : error, path, &to);
    buffer_free(&to.path);
    return status;
}

static int remove_instead(const char *from, const char *to)
{
    (void)to;
    return unlink(from);
}

prof_status file_store_try_folder(const char *path)
{
    struct destination to = {.descriptor = -1};
    buffer_append_text(&to.path, path);
    prof_status status = destination_report(write_and_move(path, PRIVATE_MODE, &to.path, remove_instead), path, &to);
    buffer_free(&to.path);
    return status;
}

prof_status file_store_link(const char *path, const char *target)
{
    struct stat found;
    if (lstat(path, &found) == 0 && !S_ISLNK(found.st_mode))
        return fail(PROF_ERR_IO, "Can't make \"%s\" a link to the latest profile: something else has that name", path);
    struct buffer temporary = {0};
    buffer_printf(&temporary, "%.*s/.prof-%010" PRIx64 ".tmp", folder_length(path), path, random_name());
    int error = temporary.failed ? ENOMEM : symlink(target, temporary.data) != 0 ? errno : 0;
    if (error == 0 && rename(temporary.data, path) != 0) {
        error = errno;
        unlink(temporary.data);
    }
    buffer_free(&temporary);
    if (error == 0)
        return PROF_OK;
    return fail_errno(status_of_error(error), error, "Can't make \"%s\" a link to the latest profile, as user %u", path,
                      geteuid());
}

/* The new name ends as the old did, so that it keeps its extension. */
static int write_rescue(const char *folder, const char *path, const struct buffer *bytes, char **rescue)
{
    const size_t longest = 100;
    const char *slash = strrchr(path, '/');
    const char *name = slash ? slash + 1 : "output";
    char suffix[128];
    snprintf(suffix, sizeof suffix, "-%s", strlen(name) > longest ? name + strlen(name) - longest : name);
    struct buffer created = {0};
    buffer_printf(&created, "%s/prof-", folder);
    int error = write_new(&created, suffix, PRIVATE_MODE, bytes);
    if (error == 0) {
        free(*rescue);
        *rescue = buffer_take(&created);
    }
    buffer_free(&created);
    return error;
}

void file_store_rescue(const char *path, const struct buffer *bytes, char **rescue)
{
    const char *folder = secure_getenv("TMPDIR");
    int error = *rescue ? replace(*rescue, PRIVATE_MODE, bytes) : ENOENT;
    if (error != 0 && folder && folder[0] == '/')
        error = write_rescue(folder, path, bytes, rescue);
    if (error != 0)
        error = write_rescue(P_tmpdir, path, bytes, rescue);
    if (error == 0)
        set_error("%s. The profile is in \"%s\" instead", prof_last_error(), *rescue);
    else
        set_error_errno(error, "%s. The profile is lost, since the temporary folder can't be used either",
                        prof_last_error());
}
