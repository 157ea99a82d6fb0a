#include "runtime/task_file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdint.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "runtime/descriptors.h"

#define FOLDER "/proc/self/task/"

static char *append_number(char *to, unsigned number)
{
    if (number >= 10)
        to = append_number(to, number / 10);
    *to = (char)('0' + number % 10);
    return to + 1;
}

static pid_t number_at(const char *text)
{
    unsigned number = 0;
    for (; *text >= '0' && *text <= '9'; text++)
        number = number * 10 + (unsigned)(*text - '0');
    return (pid_t)number;
}

static void write_path(pid_t listed, const char *name, char path[TASK_PATH_SIZE])
{
    memcpy(path, FOLDER, sizeof FOLDER);
    char *end = append_number(path + strlen(FOLDER), (unsigned)listed);
    *end++ = '/';
    size_t length = strnlen(name, (size_t)(path + TASK_PATH_SIZE - 1 - end));
    memcpy(end, name, length);
    end[length] = '\0';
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

static ssize_t read_file(const char *path, char *text, size_t size)
{
    struct reading reading = {text, size - 1, 0};
    int error = with_open_file(path, O_RDONLY, 0, read_start, &reading);
    if (error) {
        errno = error;
        return -1;
    }
    text[reading.length] = '\0';
    return reading.length;
}

/* ---- Another namespace's /proc ---- */

#define KNOWN_TASKS 1024

/* Pairs of a tid and the number that /proc lists it under, which a thread keeps for life. */
static _Atomic uint64_t known_tasks[KNOWN_TASKS];

static bool proc_is_foreign(void)
{
    static _Atomic pid_t process_that_agreed;
    char link[16] = "";
    pid_t process = getpid();
    if (process == process_that_agreed || syscall(SYS_readlinkat, AT_FDCWD, "/proc/self", link, sizeof link - 1) <= 0)
        return false;
    if (number_at(link) == process)
        process_that_agreed = process;
    return number_at(link) != process;
}

/* The line NSpid has the thread's number in each namespace, and ends with its own. */
static pid_t read_own_number(pid_t listed)
{
    static const char key[] = "\nNSpid:";
    char path[TASK_PATH_SIZE], status[768];
    write_path(listed, "status", path);
    ssize_t length = read_file(path, status, sizeof status), at = 0;
    while (at + (ssize_t)sizeof key < length && memcmp(status + at, key, sizeof key - 1) != 0)
        at++;
    pid_t tid = 0;
    for (at += (ssize_t)sizeof key - 1; at < length && status[at] != '\n'; at++)
        if (status[at] == '\t')
            tid = number_at(status + at + 1);
    if (tid != 0)
        known_tasks[tid % KNOWN_TASKS] = (uint64_t)tid << 32 | (uint32_t)listed;
    return tid;
}

struct task_search {
    pid_t tid, listed;
};

static int search_folder(int folder, void *argument)
{
    struct task_search *search = argument;
    _Alignas(struct dirent64) char entries[512];
    for (long size; !search->listed && (size = syscall(SYS_getdents64, folder, entries, sizeof entries)) > 0;) {
        for (long at = 0; at < size && !search->listed;) {
            unsigned short length;
            memcpy(&length, entries + at + offsetof(struct dirent64, d_reclen), sizeof length);
            pid_t listed = number_at(entries + at + offsetof(struct dirent64, d_name));
            search->listed = listed && read_own_number(listed) == search->tid ? listed : 0;
            at += length;
        }
    }
    return 0;
}

static pid_t listed_number_of(pid_t tid)
{
    if (!proc_is_foreign())
        return tid;
    /* Checked again, since the pair may be of a thread that has ended, or of a parent process. */
    uint64_t known = known_tasks[tid % KNOWN_TASKS];
    if (known >> 32 == (uint64_t)tid && read_own_number((pid_t)(uint32_t)known) == tid)
        return (pid_t)(uint32_t)known;
    struct task_search search = {.tid = tid};
    with_open_file(FOLDER, O_RDONLY | O_DIRECTORY, 0, search_folder, &search);
    return search.listed;
}

pid_t task_of_entry(const char *entry)
{
    pid_t listed = number_at(entry);
    return listed && proc_is_foreign() ? read_own_number(listed) : listed;
}

bool task_file_path(pid_t tid, const char *name, char path[TASK_PATH_SIZE])
{
    pid_t listed = listed_number_of(tid);
    write_path(listed, name, path);
    if (!listed)
        errno = ESRCH;
    return listed != 0;
}

ssize_t task_file_read(pid_t tid, const char *name, char *text, size_t size)
{
    char path[TASK_PATH_SIZE];
    return task_file_path(tid, name, path) ? read_file(path, text, size) : -1;
}
