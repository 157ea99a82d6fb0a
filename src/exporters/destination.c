#include "exporters/destination.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/descriptors.h"

#define MAX_LINKS 40

int folder_length(const char *path)
{
    const char *slash = strrchr(path, '/');
    return !slash ? 0 : slash == path ? 1 : (int)(slash - path);
}

prof_status status_of_error(int error)
{
    return error == ENOMEM ? PROF_ERR_NOMEM : PROF_ERR_IO;
}

/* The user goes by number, since looking up a name may load libraries and ask the network. */
prof_status destination_report(int error, const char *path, const struct destination *to)
{
    const char *real = to->path.failed ? path : buffer_text(&to->path);
    if (error == 0)
        return PROF_OK;
    if (to->descriptor >= 0)
        return fail_errno(status_of_error(error), error, "Can't write \"%s\", which is descriptor %d", path,
                          to->descriptor);
    if (error == ENXIO && S_ISFIFO(to->mode))
        return fail(PROF_ERR_IO, "Can't write \"%s\": it is a pipe that nothing reads", path);
    if (error == ENOENT)
        return fail(PROF_ERR_IO,
                    "Can't write \"%s\" as user %u: the folder \"%.*s\" does not exist. Create it, or name it in the "
                    "option dir, which does so",
                    path, geteuid(), folder_length(real), real);
    return fail_errno(status_of_error(error), error, "Can't write \"%s\" as user %u, in the folder \"%.*s\"", path,
                      geteuid(), folder_length(real), real);
}

static int number_after(const char *text, const char *prefix)
{
    if (strncmp(text, prefix, strlen(prefix)) != 0)
        return -1;
    const char *digits = text + strlen(prefix);
    size_t count = strspn(digits, "0123456789");
    return count > 0 && count < 10 && digits[count] == '\0' ? (int)strtol(digits, NULL, 10) : -1;
}

/* Opened afresh, such a path would get an offset of its own, and the program's output would overwrite ours. */
int destination_descriptor(const char *path)
{
    if (strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0)
        return STDOUT_FILENO;
    if (strcmp(path, "/dev/stderr") == 0)
        return STDERR_FILENO;
    int number = number_after(path, "/dev/fd/");
    return number >= 0 ? number : number_after(path, "/proc/self/fd/");
}

static int follow_link(struct buffer *path)
{
    char *text = malloc(PATH_MAX);
    if (!text)
        return ENOMEM;
    ssize_t length = readlink(path->data, text, PATH_MAX);
    int error = length < 0 ? errno : 0;
    if (length > 0) {
        buffer_truncate(path, text[0] == '/' ? 0 : (size_t)(strrchr(path->data, '/') + 1 - path->data));
        buffer_append(path, text, (size_t)length);
    }
    free(text);
    return error;
}

int destination_locate(const char *path, enum file_policy policy, struct destination *to)
{
    *to = (struct destination){.descriptor = -1};
    buffer_append_text(&to->path, path);
    for (int links = 0; links < MAX_LINKS; links++) {
        if (to->path.failed)
            return ENOMEM;
        to->descriptor = destination_descriptor(to->path.data);
        struct stat found;
        if (to->descriptor >= 0)
            return 0;
        if (lstat(to->path.data, &found) != 0)
            return errno == ENOENT ? 0 : errno;
        if (!S_ISLNK(found.st_mode) || policy == FILE_PRIVATE) {
            to->mode = S_ISLNK(found.st_mode) ? 0 : found.st_mode;
            return S_ISDIR(found.st_mode) ? EISDIR : 0;
        }
        /* The kernel gets its say first: fs.protected_symlinks forbids following a stranger's link in /tmp. */
        int error = stat(to->path.data, &found) != 0 && errno != ENOENT ? errno : follow_link(&to->path);
        if (error != 0)
            return error;
    }
    return ELOOP;
}

bool destination_is_device_or_pipe(const struct destination *to)
{
    return to->mode != 0 && !S_ISREG(to->mode);
}

static int check_access(const char *path, int wanted)
{
    if (faccessat(AT_FDCWD, path, wanted, AT_EACCESS) == 0)
        return 0;
    /* Some seccomp filters answer faccessat2 with EPERM, which says nothing about the file. */
    return errno == EPERM ? 0 : errno;
}

static void replace_with_flags(void *descriptor)
{
    *(int *)descriptor = fcntl(*(int *)descriptor, F_GETFL);
}

int destination_check(const struct destination *to)
{
    if (to->descriptor >= 0) {
        int flags = to->descriptor;
        in_program_table(replace_with_flags, &flags);
        return flags < 0 || (flags & O_ACCMODE) == O_RDONLY ? EBADF : 0;
    }
    if (destination_is_device_or_pipe(to))
        return check_access(to->path.data, W_OK);
    char *folder = strndup(to->path.data, (size_t)folder_length(to->path.data));
    int error = folder ? check_access(folder, W_OK | X_OK) : ENOMEM;
    free(folder);
    return error;
}
