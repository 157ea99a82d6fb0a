#include "runtime/task_file.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "runtime/descriptors.h"

#define FOLDER "/proc/self/task/"
#define PATH_SIZE 64

static char *append_number(char *to, unsigned number)
{
    if (number >= 10)
        to = append_number(to, number / 10);
    *to = (char)('0' + number % 10);
    return to + 1;
}

struct reading {
    char *text;
    size_t room;
    ssize_t length;
};

/* A raw call, because libc's is a cancellation point. */
static int read_start(int descriptor, void *argument)
{
    struct reading *reading = argument;
    reading->length = syscall(SYS_read, descriptor, reading->text, reading->room);
    return reading->length < 0 ? errno : 0;
}

ssize_t task_file_read(pid_t tid, const char *name, char *text, size_t size)
{
    char path[PATH_SIZE] = FOLDER;
    char *end = append_number(path + strlen(FOLDER), (unsigned)tid);
    *end++ = '/';
    memcpy(end, name, strnlen(name, (size_t)(path + PATH_SIZE - 1 - end)));

    struct reading reading = {text, size - 1, 0};
    int error = with_open_file(path, O_RDONLY, 0, read_start, &reading);
    if (error) {
        errno = error;
        return -1;
    }
    text[reading.length] = '\0';
    return reading.length;
}
