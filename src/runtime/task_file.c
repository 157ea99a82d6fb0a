#include "runtime/task_file.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define FOLDER "/proc/self/task/"
#define PATH_SIZE 64

static char *append_number(char *to, unsigned number)
{
    if (number >= 10)
        to = append_number(to, number / 10);
    *to = (char)('0' + number % 10);
    return to + 1;
}

ssize_t task_file_read(pid_t tid, const char *name, char *text, size_t size)
{
    char path[PATH_SIZE] = FOLDER;
    char *end = append_number(path + strlen(FOLDER), (unsigned)tid);
    *end++ = '/';
    memcpy(end, name, strnlen(name, (size_t)(path + PATH_SIZE - 1 - end)));

    /* Raw calls, because libc's are cancellation points. */
    long descriptor = syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return -1;
    long length = syscall(SYS_read, descriptor, text, size - 1);
    int read_errno = errno;
    syscall(SYS_close, descriptor);
    errno = read_errno;
    text[length < 0 ? 0 : length] = '\0';
    return length;
}
