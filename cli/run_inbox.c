#include "cli/run_inbox.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "app/settings.h"
#include "base/array.h"
#include "base/io.h"
#include "base/text.h"
#include "formats/pprof/pprof.h"

#define FOLDER_PREFIX "prof-run-"
#define LEFTOVER_SECONDS 60

/* Not in the place of a standard stream that is closed. */
static int move_up_and_lock(int descriptor)
{
    int moved = descriptor < 0 ? -1 : fcntl(descriptor, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    if (moved >= 0) {
        close(descriptor);
        fcntl(moved, F_SETLK, &(struct flock){.l_type = F_WRLCK});
    }
    return moved;
}

static void remove_if_unlocked(const char *folder, const char *name)
{
    char *path = path_from(folder, name);
    const int descriptor = path ? open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC) : -1;
    struct flock lock = {.l_type = F_WRLCK};
    if (descriptor >= 0 && fcntl(descriptor, F_GETLK, &lock) == 0 && lock.l_type == F_UNLCK && unlink(path) == 0)
        rmdir(folder);
    if (descriptor >= 0)
        close(descriptor);
    free(path);
}

/* A run that was killed could not remove its own. One that is just starting has no lock yet. */
static void remove_leftovers(const char *parent)
{
    struct buffer names = {0};
    read_folder(parent, &names);
    FOR_EACH_NAME(name, &names) {
        char *folder = starts_with(name, FOLDER_PREFIX) ? path_from(parent, name) : NULL;
        struct buffer inner = {0};
        struct stat status;
        if (folder && lstat(folder, &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == geteuid() &&
            status.st_mtime < time(NULL) - LEFTOVER_SECONDS)
            read_folder(folder, &inner);
        FOR_EACH_NAME(file, &inner)
            if (folder && starts_with(file, RUN_REPORT_FILE))
                remove_if_unlocked(folder, file);
        buffer_free(&inner);
        free(folder);
    }
    buffer_free(&names);
}

/*
 * Any user may write to it, since the command may become one. Its folder can't be listed, so only those who can read
 * the command's environment know its name.
 */
static int create_temporary_file(const char *parent, char **created)
{
    struct buffer path = {0};
    uint64_t secret[2];
    remove_leftovers(parent);
    buffer_printf(&path, "%s/" FOLDER_PREFIX "XXXXXX", parent);
    if (path.failed || getrandom(secret, sizeof secret, 0) != sizeof secret || !mkdtemp(path.data)) {
        buffer_free(&path);
        return -1;
    }
    const size_t folder_size = path.size;
    chmod(path.data, 0711);
    buffer_printf(&path, "/" RUN_REPORT_FILE "-%016jx%016jx", (uintmax_t)secret[0], (uintmax_t)secret[1]);
    int descriptor = path.failed ? -1 : open(path.data, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (descriptor >= 0) {
        fchmod(descriptor, 0622);
        *created = buffer_take(&path);
    } else {
        path.data[folder_size] = '\0';
        rmdir(path.data);
    }
    buffer_free(&path);
    return descriptor;
}

prof_status run_inbox_open(struct run_inbox *inbox)
{
    *inbox = (struct run_inbox){.files = {{.descriptor = -1}, {.descriptor = -1}}};
    const int in_memory = inbox->files[0].descriptor = move_up_and_lock(memfd_create(RUN_REPORT_FILE, MFD_CLOEXEC));
    struct stat file;
    if (in_memory < 0 || fstat(in_memory, &file) != 0)
        return fail_errno(PROF_ERR_IO, errno, "Can't create a file in memory");
    const char *folder = getenv("TMPDIR");
    inbox->files[1].descriptor =
        move_up_and_lock(create_temporary_file(folder && folder[0] == '/' ? folder : P_tmpdir, &inbox->path));
    struct buffer address = {0};
    buffer_printf(&address, "%d:%d:%ju:%s", getpid(), in_memory, (uintmax_t)file.st_ino,
                  inbox->path ? inbox->path : "");
    bool is_set = !address.failed && setenv(RUN_REPORT_VARIABLE, address.data, true) == 0;
    buffer_free(&address);
    return is_set ? PROF_OK : fail_no_memory();
}

void run_inbox_seal(struct run_inbox *inbox)
{
    for (size_t i = 0; i < ARRAY_LENGTH(inbox->files); i++)
        if (inbox->files[i].descriptor >= 0)
            fcntl(inbox->files[i].descriptor, F_SETLK, &(struct flock){.l_type = F_UNLCK});
    if (inbox->path) {
        unlink(inbox->path);
        *strrchr(inbox->path, '/') = '\0';
        rmdir(inbox->path);
    }
    free(inbox->path);
    inbox->path = NULL;
    inbox->is_sealed = true;
}

static bool read_at(const struct inbox_file *file, off_t offset, size_t size, struct buffer *out)
{
    char *room = buffer_reserve(out, size + 1);
    if (!room || pread(file->descriptor, room, size, offset) != (ssize_t)size)
        return false;
    buffer_commit(out, size);
    return true;
}

/* A full disk, a limit on the size of files or a kill may cut a report short. The next one then begins inside it. */
static void skip_to_next_magic(struct inbox_file *file)
{
    const uint64_t magic = RUN_REPORT_MAGIC;
    char bytes[4096];
    file->read_size++;
    for (ssize_t size;
         (size = pread(file->descriptor, bytes, sizeof bytes, file->read_size)) >= (ssize_t)sizeof magic;) {
        const char *found = memmem(bytes, (size_t)size, &magic, sizeof magic);
        file->read_size += found ? found - bytes : size - (ssize_t)sizeof magic + 1;
        if (found)
            return;
    }
}

static bool read_body(struct inbox_file *file, struct received_report *report)
{
    const struct run_report *header = &report->header;
    const off_t text_start = file->read_size + (off_t)sizeof *header, start = text_start + (off_t)header->text_size;
    struct buffer bytes = {0};
    bool is_read = read_at(file, text_start, header->text_size, &report->text) &&
                   read_at(file, start, header->pprof_size, &bytes) &&
                   pprof_read(bytes.data, bytes.size, "a run report", &report->profile) == PROF_OK;
    buffer_free(&bytes);
    if (is_read)
        file->read_size = start + (off_t)header->pprof_size;
    else
        buffer_free(&report->text);
    return is_read;
}

static bool take_from(struct inbox_file *file, bool may_grow, struct received_report *report)
{
    const struct run_report *header = &report->header;
    *report = (struct received_report){0};
    for (struct stat status;
         fstat(file->descriptor, &status) == 0 && status.st_size >= file->read_size + (off_t)sizeof *header &&
         pread(file->descriptor, &report->header, sizeof *header, file->read_size) == sizeof *header;
         skip_to_next_magic(file)) {
        const uint64_t left = (uint64_t)(status.st_size - file->read_size) - sizeof *header;
        const bool is_whole = header->text_size <= left && header->pprof_size <= left - header->text_size;
        if (header->magic != RUN_REPORT_MAGIC)
            continue;
        if (!is_whole && may_grow)
            return false;
        if (is_whole && read_body(file, report))
            return true;
    }
    return false;
}

bool run_inbox_take(struct run_inbox *inbox, struct received_report *report)
{
    for (struct inbox_file *file = inbox->files; file < inbox->files + ARRAY_LENGTH(inbox->files); file++) {
        if (file->descriptor >= 0 && take_from(file, !inbox->is_sealed, report))
            return true;
        if (file->read_size > 0)
            fallocate(file->descriptor, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, file->read_size);
    }
    return false;
}

void run_inbox_close(struct run_inbox *inbox)
{
    run_inbox_seal(inbox);
    for (size_t i = 0; i < ARRAY_LENGTH(inbox->files); i++)
        if (inbox->files[i].descriptor >= 0)
            close(inbox->files[i].descriptor);
}
