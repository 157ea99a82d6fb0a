#include "base/io.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "runtime/descriptors.h"

/* Whether a failed read or write is worth another try. The program may have made the descriptor non-blocking. */
static bool can_retry(int descriptor, short event)
{
    if (errno != EAGAIN)
        return errno == EINTR;
    return poll(&(struct pollfd){.fd = descriptor, .events = event}, 1, -1) >= 0 || errno == EINTR;
}

static int write_until_done(int descriptor, const char *data, size_t size)
{
    while (size > 0) {
        ssize_t written = write(descriptor, data, size);
        if (written < 0 && !can_retry(descriptor, POLLOUT))
            return errno;
        if (written > 0) {
            data += written;
            size -= (size_t)written;
        }
    }
    return 0;
}

static void discard_signal(int number)
{
    sigset_t one;
    sigemptyset(&one);
    sigaddset(&one, number);
    sigtimedwait(&one, NULL, &(struct timespec){0});
}

int write_all(int descriptor, const void *data, size_t size)
{
    sigset_t fatal, previous, pending;
    sigemptyset(&fatal);
    sigaddset(&fatal, SIGPIPE);
    sigaddset(&fatal, SIGXFSZ);
    pthread_sigmask(SIG_BLOCK, &fatal, &previous);
    sigpending(&pending);

    int error = write_until_done(descriptor, data, size);
    int raised = error == EPIPE ? SIGPIPE : SIGXFSZ;
    if ((error == EPIPE || error == EFBIG) && !sigismember(&pending, raised))
        discard_signal(raised);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    return error;
}

int read_all(int descriptor, size_t limit, struct buffer *out)
{
    size_t before = out->size;
    for (;;) {
        size_t chunk = out->size - before < 4096 ? 4096 : 65536;
        char *space = buffer_reserve(out, chunk);
        if (!space)
            return ENOMEM;
        ssize_t count = read(descriptor, space, chunk);
        if (count < 0 && !can_retry(descriptor, POLLIN))
            return errno;
        if (count == 0)
            return 0;
        buffer_commit(out, count > 0 ? (size_t)count : 0);
        if (out->size - before > limit)
            return EFBIG;
    }
}

struct reading {
    size_t limit;
    struct buffer *out;
};

static int read_file(int descriptor, void *argument)
{
    const struct reading *reading = argument;
    return read_all(descriptor, reading->limit, reading->out);
}

int read_path_with(const char *path, int open_flags, size_t limit, struct buffer *out)
{
    return with_open_file(path, O_RDONLY | open_flags, 0, read_file, &(struct reading){limit, out});
}

int read_path(const char *path, size_t limit, struct buffer *out)
{
    return read_path_with(path, 0, limit, out);
}

int read_all_names(int descriptor, void *names)
{
    _Alignas(struct dirent64) char entries[2048];
    for (ssize_t size; (size = getdents64(descriptor, entries, sizeof entries)) != 0;) {
        if (size < 0)
            return errno;
        for (const struct dirent64 *entry = (void *)entries; (char *)entry < entries + size;
             entry = (void *)((char *)entry + entry->d_reclen))
            buffer_append(names, entry->d_name, strlen(entry->d_name) + 1);
    }
    return ((struct buffer *)names)->failed ? ENOMEM : 0;
}

int read_folder(const char *path, struct buffer *names)
{
    return with_open_file(path, O_RDONLY | O_DIRECTORY, 0, read_all_names, names);
}

static void read_time_zone(void *unused)
{
    (void)unused;
    gmtime_r(&(time_t){0}, &(struct tm){0});
}

struct tm *utc_of(const time_t *time, struct tm *utc)
{
    static atomic_bool has_time_zone;
    if (!has_time_zone)
        in_private_table(read_time_zone, NULL);
    has_time_zone = true;
    return gmtime_r(time, utc);
}

bool is_capable_terminal(int descriptor)
{
    const char *kind = getenv("TERM");
    return isatty(descriptor) && !(kind && strcmp(kind, "dumb") == 0);
}
