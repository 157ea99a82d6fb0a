#include "collectors/patch/libc_threads.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "collectors/patch/patch.h"
#include "runtime/clock.h"

#define EXIT_PATIENCE_NS (200 * NS_PER_MS)

/* glibc's count of threads, which it exports for debuggers. Only a static link resolves this reference. */
extern unsigned __nptl_nthreads __attribute__((weak, visibility("hidden")));
static const unsigned *thread_count;

void libc_threads_prepare(void)
{
    thread_count = &__nptl_nthreads ? &__nptl_nthreads : patch_find("__nptl_nthreads").address;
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
    while (tid && tgkill(getpid(), tid, 0) == 0 && clock_ns(CLOCK_MONOTONIC) < deadline_ns) {
        struct timespec nap = timespec_of(5 * NS_PER_US);
        nanosleep(&nap, NULL);
    }
}

static void *exit_as_last_thread(void *unused)
{
    (void)unused;
    exit(EXIT_SUCCESS);
}

/* A new thread makes the call, so that exit handlers find an ordinary thread, and ours still at work. */
void libc_threads_exit_if_only(unsigned ours)
{
    if (!thread_count || __atomic_load_n(thread_count, __ATOMIC_SEQ_CST) != ours)
        return;
    pthread_t handle;
    sigset_t none;
    sigemptyset(&none);
    create_detached(&handle, exit_as_last_thread, NULL, &none);
}
