#include "process/libc_threads.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "interpose/interpose.h"
#include "runtime/clock.h"
#include "runtime/task_file.h"

#define EXIT_PATIENCE_NS (200 * NS_PER_MS)

/* glibc's count of threads, which it exports for debuggers. NULL in a static link. */
static const unsigned *thread_count;

void libc_threads_prepare(void)
{
    thread_count = find_definition("__nptl_nthreads").address;
}

static int create_detached(pthread_t *handle, void *(*function)(void *), void *argument, const sigset_t *mask)
{
    pthread_attr_t attributes;
    int error = pthread_attr_init(&attributes);
    if (error)
        return error;
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    error = pthread_attr_setsigmask_np(&attributes, mask);
    if (!error)
        error = pthread_create(handle, &attributes, function, argument);
    pthread_attr_destroy(&attributes);
    return error;
}

int libc_threads_create(void *(*function)(void *), void *argument, pid_t *tid)
{
    pthread_t handle;
    sigset_t all;
    sigfillset(&all);
    int error = create_detached(&handle, function, argument, &all);
    if (error)
        return error;
    /* The tid must be known before the thread has run, and its clock's id holds it: see thread_cpu_clock. */
    clockid_t clock = 0;
    pthread_getcpuclockid(handle, &clock);
    *tid = (pid_t)(~(unsigned)clock >> 3);
    return 0;
}

void libc_threads_await_exit(pid_t tid)
{
    uint64_t deadline_ns = clock_ns(CLOCK_MONOTONIC) + EXIT_PATIENCE_NS;
    while (tid && tgkill(getpid(), tid, 0) == 0 && clock_ns(CLOCK_MONOTONIC) < deadline_ns)
        nap_ns(5 * NS_PER_US);
}

static void *exit_as_last_thread(void *unused)
{
    (void)unused;
    exit(EXIT_SUCCESS);
}

/* To the kernel, a main thread that has ended is a zombie, and still counts. */
static bool are_only_ours_left(unsigned ours)
{
    enum {
        STATE_FIELD = 3,
        THREADS_FIELD = 20
    };
    if (thread_count)
        return __atomic_load_n(thread_count, __ATOMIC_SEQ_CST) == ours;
    char stat[512];
    const char *field = task_file_read(getpid(), "stat", stat, sizeof stat) > 0 ? strrchr(stat, ')') : NULL;
    if (!field || strncmp(field++, ") Z", 3) != 0)
        return false;
    for (int number = STATE_FIELD; field && number < THREADS_FIELD; number++)
        field = strchr(field + 1, ' ');
    return field && strtoul(field, NULL, 10) == ours + 1;
}

/* A new thread makes the call, so that exit handlers find an ordinary thread, and ours still at work. */
void libc_threads_exit_if_only(unsigned ours)
{
    if (!are_only_ours_left(ours))
        return;
    pthread_t handle;
    sigset_t none;
    sigemptyset(&none);
    create_detached(&handle, exit_as_last_thread, NULL, &none);
}
