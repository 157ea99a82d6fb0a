#include "collectors/sampler/seccomp.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runtime/task_file.h"

#define NOT_PROBED (-1)

/* Filters can be added and never removed, so their number tells whether they have changed. */
static atomic_long probed_filters = NOT_PROBED;
static atomic_bool survived;

bool seccomp_is_filtering(void)
{
    return prctl(PR_GET_SECCOMP) > 0;
}

/* 0 where that can't be told: before Linux 5.9, or without /proc. */
static long count_filters(void)
{
    static const char field[] = "\nSeccomp_filters:";
    enum {
        STATUS_SIZE = 8192
    };
    char *status = malloc(STATUS_SIZE);
    bool was_read = status && task_file_read(gettid(), "status", status, STATUS_SIZE) > 0;
    const char *found = was_read ? strstr(status, field) : NULL;
    long count = found ? strtol(found + strlen(field), NULL, 10) : 0;
    free(status);
    return count;
}

/*
 * A raw clone with no exit signal: the program's fork handlers don't run, it gets no SIGCHLD, and its wait calls
 * don't see the child. The memory is not shared, since before Linux 5.16 a fatal SIGSYS kills all who share it.
 */
bool seccomp_child_survives(void (*attempt)(void))
{
    sigset_t all, previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    long child = syscall(SYS_clone, 0L, 0L, 0L, 0L, 0L);
    if (child == 0) {
        prctl(PR_SET_DUMPABLE, 0); /* the child's own flag, so that it leaves no core file */
        attempt();
        syscall(SYS_exit_group, 0);
    }
    int status = -1;
    while (child > 0 && waitpid((pid_t)child, &status, (int)__WCLONE) < 0 && errno == EINTR)
        continue;
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    return status == 0;
}

bool seccomp_survives(void (*attempt)(void))
{
    if (!seccomp_is_filtering())
        return true;
    long filters = count_filters();
    if (filters != probed_filters || (filters == 0 && survived)) {
        survived = seccomp_child_survives(attempt);
        probed_filters = filters;
    }
    return survived;
}

bool seccomp_is_as_probed(void)
{
    return !seccomp_is_filtering() || (survived && count_filters() == probed_filters);
}
