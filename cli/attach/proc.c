#include "cli/attach/proc.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/io.h"

#define LARGEST_FILE ((size_t)256 << 20)

/* In a task's stat file, as proc(5) numbers them; and the kernel's PF_EXITING. */
enum {
    NAME_FIELD = 2,
    FLAGS_FIELD = 9,
    FLAG_OF_EXITING = 4
};

struct proc_path proc_path(pid_t tid, const char *name)
{
    struct proc_path path;
    snprintf(path.text, sizeof path.text, "/proc/%d/%s", tid, name);
    return path;
}

int proc_read(pid_t tid, const char *name, struct buffer *text)
{
    return read_path(proc_path(tid, name).text, LARGEST_FILE, text);
}

long proc_number(const char *path, const char *key)
{
    struct buffer text = {0};
    long number = -1;
    char *at = read_path(path, LARGEST_FILE, &text) == 0 && text.data ? strstr(text.data, key) : NULL;
    for (at = at ? at + strlen(key) : NULL; at && *at && *at != '\n';) {
        char *end;
        long next = strtol(at, &end, 10);
        number = end > at ? next : number;
        at = end > at ? end : NULL;
    }
    buffer_free(&text);
    return number;
}

bool proc_is_alive(pid_t tid)
{
    struct buffer text = {0};
    const char *field = proc_read(tid, "stat", &text) == 0 ? strrchr(buffer_text(&text), ')') : NULL;
    for (int number = NAME_FIELD; field && number < FLAGS_FIELD; number++)
        field = strchr(field + 1, ' ');
    bool is_alive = field && !(strtoul(field, NULL, 10) & FLAG_OF_EXITING);
    buffer_free(&text);
    return is_alive;
}

void proc_read_name(pid_t tid, char name[TASK_NAME_SIZE])
{
    struct buffer text = {0};
    proc_read(tid, "comm", &text);
    snprintf(name, TASK_NAME_SIZE, "%.*s", text.size ? (int)text.size - 1 : 0, buffer_text(&text));
    buffer_free(&text);
}

prof_status proc_check_mounted(void)
{
    if (proc_number("/proc/self/status", "\nTgid:") == getpid())
        return PROF_OK;
    return fail(PROF_ERR_UNAVAILABLE,
                "Sampling from outside needs /proc, mounted for the pid namespace that prof runs in");
}

prof_status proc_check_access(pid_t pid, pid_t tid)
{
    int maps = open(proc_path(tid, "maps").text, O_RDONLY | O_CLOEXEC);
    if (maps >= 0)
        return close(maps), PROF_OK;
    if (errno != EACCES && errno != EPERM)
        return fail_errno(PROF_ERR_IO, errno, "Can't read %s", proc_path(tid, "maps").text);
    const long user = proc_number(proc_path(tid, "status").text, "\nUid:");
    if (geteuid() == 0)
        return fail(PROF_ERR_UNAVAILABLE,
                    "Even as root, prof may not look into process %d; it needs CAP_SYS_PTRACE, which Docker gives "
                    "with --cap-add SYS_PTRACE, and must not be in a narrower user namespace",
                    pid);
    if (user != (long)geteuid())
        return fail(PROF_ERR_UNAVAILABLE,
                    "Process %d belongs to user %ld, and you are user %u; run prof as that user, or as root with sudo",
                    pid, user, geteuid());
    return fail(PROF_ERR_UNAVAILABLE,
                "Process %d is closed even to its own user, since it has changed its user or group, holds "
                "capabilities or is not dumpable; run prof as root with sudo",
                pid);
}

/* "start-end r-xp offset major:minor inode   path" */
bool proc_next_mapping(char **text, struct file_mapping *mapping)
{
    char *at = *text ? strsep(text, "\n") : NULL;
    if (!at || !*at)
        return false;
    *mapping = (struct file_mapping){.start = strtoull(at, &at, 16)};
    mapping->end = strtoull(at + (*at == '-'), &at, 16);
    if (strlen(at) < strlen(" r-xp"))
        return false;
    mapping->is_code = at[3] == 'x';
    mapping->offset = strtoull(at + strlen(" r-xp"), &at, 16);
    const unsigned major = (unsigned)strtoul(at, &at, 16), minor = (unsigned)strtoul(at + (*at == ':'), &at, 16);
    mapping->device = makedev(major, minor);
    mapping->inode = strtoull(at, &at, 10);
    mapping->path = at + strspn(at, " ");
    return true;
}
