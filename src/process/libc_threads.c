#include "process/libc_threads.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "interpose/interpose.h"
#include "process/thread_stacks.h"
#include "runtime/task_file.h"
#include "runtime/waits.h"

/* glibc's count of threads, which it exports for debuggers. NULL in a static link. */
static const unsigned *thread_count;

static const unsigned *find_thread_count(void)
{
    return find_definition("__nptl_nthreads").address;
}

void libc_threads_prepare(void)
{
    thread_count = find_thread_count();
    thread_stacks_prepare();
}

/* Without a stack, it gets an ordinary one. */
static int create_detached(pthread_t *handle, void *(*function)(void *), void *argument, const sigset_t *mask,
                           const struct thread_stack *stack)
{
    pthread_attr_t attributes;
    int error = pthread_attr_init(&attributes);
    if (error)
        return error;
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    error = pthread_attr_setsigmask_np(&attributes, mask);
    if (!error && stack)
        error = pthread_attr_setstack(&attributes, stack->bottom, stack->size);
    if (!error)
        error = pthread_create(handle, &attributes, function, argument);
    pthread_attr_destroy(&attributes);
    return error;
}

int libc_threads_create(void *(*function)(void *), void *argument, size_t stack_size, pid_t *tid)
{
    pthread_t handle;
    sigset_t all;
    sigfillset(&all);
    struct thread_stack *stack = thread_stack_create(stack_size);
    int error = stack ? create_detached(&handle, function, argument, &all, stack) : EAGAIN;
    if (error)
        return error;
    /* The tid must be known before the thread has run, and its clock's id holds it: see thread_cpu_clock. */
    clockid_t clock = 0;
    pthread_getcpuclockid(handle, &clock);
    *tid = stack->tid = (pid_t)(~(unsigned)clock >> 3);
    return 0;
}

void libc_threads_await_exit(pid_t tid)
{
    uint64_t deadline_ns = clock_ns(CLOCK_MONOTONIC) + WAIT_STUCK_NS;
    while (tid && tgkill(getpid(), tid, 0) == 0 && clock_ns(CLOCK_MONOTONIC) < deadline_ns)
        nap_ns(5 * NS_PER_US);
    thread_stacks_reclaim();
}

bool libc_threads_are_several(void)
{
    const unsigned *count = thread_count ? thread_count : find_thread_count();
    return count && __atomic_load_n(count, __ATOMIC_SEQ_CST) > 1;
}

/* `fields` is the part of a stat file that follows the name. */
static long stat_field(const char *fields, int wanted)
{
    for (int number = 2; fields && number < wanted; number++)
        fields = strchr(fields + 1, ' ');
    return fields ? strtol(fields, NULL, 10) : -1;
}

bool libc_threads_are_only_ours(unsigned ours, struct program_ending *ending)
{
    enum {
        THREADS_FIELD = 20,
        EXIT_CODE_FIELD = 52
    };
    *ending = (struct program_ending){.calls_exit = true};
    if (thread_count && __atomic_load_n(thread_count, __ATOMIC_SEQ_CST) == ours)
        return true;
    /* To the kernel, a main thread that has ended is a zombie, and still counts. */
    char stat[1024];
    const char *fields = task_file_read(getpid(), "stat", stat, sizeof stat) > 0 ? strrchr(stat, ')') : NULL;
    if (!fields || strncmp(fields, ") Z", 3) != 0 || stat_field(fields, THREADS_FIELD) != ours + 1)
        return false;
    ending->wait_status = (int)stat_field(fields, EXIT_CODE_FIELD);
    ending->calls_exit =
        thread_count ? __atomic_load_n(thread_count, __ATOMIC_SEQ_CST) == ours : ending->wait_status == 0;
    return true;
}

static void *end_as_last_thread(void *argument)
{
    const struct program_ending *ending = argument;
    if (ending->calls_exit)
        exit(EXIT_SUCCESS);
    if (WIFSIGNALED(ending->wait_status)) {
        signal(WTERMSIG(ending->wait_status), SIG_DFL);
        raise(WTERMSIG(ending->wait_status));
    }
    _exit(WEXITSTATUS(ending->wait_status));
}

/* A new thread makes the call, so that exit handlers find an ordinary thread, and ours still at work. */
void libc_threads_end_process(void *ending)
{
    static struct program_ending kept;
    kept = *(const struct program_ending *)ending;
    pthread_t handle;
    sigset_t none;
    sigemptyset(&none);
    if (create_detached(&handle, end_as_last_thread, &kept, &none, NULL) != 0)
        end_as_last_thread(&kept);
}
