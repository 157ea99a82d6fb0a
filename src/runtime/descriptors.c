/*
 * A table belongs to a thread, and a thread that has left the program's can't rejoin it. So a private table is borrowed
 * by starting a bare thread, of which libc knows nothing, and waiting for its end.
 */
#include "runtime/descriptors.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/rseq.h>
#include <sys/single_threaded.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "runtime/race_checker.h"
#include "runtime/thread.h"
#include "runtime/waits.h"

/* The bare thread runs on the caller's stack, as a child of vfork does, below what the caller needs for waiting. */
#define STACK_FOR_WAITING 1024

/* ThreadSanitizer takes any call of clone for a fork, but does not know this name of it. */
int __clone(int (*function)(void *), void *stack, int flags, void *argument, ...);

static HOT_TLS descriptor_relay own_relay;
static HOT_TLS bool is_borrowing;

/* Before Linux 5.9, and in some containers. Then the bare thread starts with a copy of the table, which costs more. */
static atomic_bool lacks_close_range;

struct call {
    void (*work)(void *argument);
    void *argument;
    bool shares_table, is_done;
};

static int run_bare_thread(void *argument)
{
    struct call *call = argument;
    if (call->shares_table && syscall(SYS_close_range, 0, ~0u, CLOSE_RANGE_UNSHARE) != 0) {
        lacks_close_range = true;
        return 0;
    }
    call->work(call->argument);
    call->is_done = true;
    return 0;
}

/* The kernel counts a thread for a moment after it has said that it ends, and unshare refuses a process with threads.
 */
static void await_release(pid_t tid)
{
    uint64_t deadline_ns = clock_ns(CLOCK_MONOTONIC) + WAIT_BRIEF_NS;
    while (syscall(SYS_tgkill, getpid(), tid, 0) == 0 && clock_ns(CLOCK_MONOTONIC) < deadline_ns)
        syscall(SYS_sched_yield);
}

__attribute__((noinline, no_sanitize_address)) static void call_on_bare_thread(struct call *call)
{
    const int flags = CLONE_VM | CLONE_FS | CLONE_SIGHAND | CLONE_THREAD | CLONE_SYSVSEM | CLONE_CHILD_CLEARTID;
    _Atomic pid_t is_running = 1;
    void *stack = (void *)(((uintptr_t)&is_running - STACK_FOR_WAITING) & ~(uintptr_t)15);
    call->shares_table = !lacks_close_range;
    pid_t tid =
        __clone(run_bare_thread, stack, flags | (call->shares_table ? CLONE_FILES : 0), call, NULL, NULL, &is_running);
    if (tid < 0)
        return;
    while (is_running)
        syscall(SYS_futex, &is_running, FUTEX_WAIT, 1, NULL);
    int saved_errno = errno;
    await_release(tid);
    errno = saved_errno;
}

void in_private_table(void (*work)(void *argument), void *argument)
{
    struct call call = {.work = work, .argument = argument};
    /* If libc has no restartable sequences, the allocator may have: those work only on the thread that owns them. */
    if (!own_relay && !is_borrowing && __rseq_size > 0) {
        uint64_t all = UINT64_MAX, former;
        syscall(SYS_rt_sigprocmask, SIG_SETMASK, &all, &former, sizeof all);
        is_borrowing = true;
        call_on_bare_thread(&call);
        if (!call.is_done && call.shares_table && lacks_close_range)
            call_on_bare_thread(&call);
        is_borrowing = false;
        syscall(SYS_rt_sigprocmask, SIG_SETMASK, &former, NULL, sizeof all);
    }
    if (!call.is_done)
        work(argument);
}

struct file_use {
    const char *path;
    int flags;
    mode_t mode;
    int (*use)(int descriptor, void *argument);
    void *argument;
    int error;
};

static void open_and_use(struct file_use *file)
{
    int descriptor = open(file->path, file->flags | O_CLOEXEC | O_NOCTTY, file->mode);
    file->error = descriptor < 0 ? errno : file->use(descriptor, file->argument);
    if (descriptor >= 0 && close(descriptor) != 0 && errno != EINTR && file->error == 0)
        file->error = errno;
}

/* A race checker takes equal numbers in two tables for one descriptor. */
static void use_file(void *file)
{
    RACING(open_and_use(file));
}

static void use_file_from_programs_thread(struct file_use *file)
{
    static const char tasks[] = "/proc/self/task";
    struct stat found;
    bool borrows = true;
    if (file->flags & O_EXCL || strncmp(file->path, tasks, sizeof tasks - 1) == 0) {
        /* The program has no record lock on these, so only another thread could notice them. */
        borrows = !__libc_single_threaded;
    } else if (stat(file->path, &found) == 0) {
        /* A pipe or a terminal can keep us for any time, and signals must not wait that long. */
        borrows = S_ISREG(found.st_mode) || S_ISDIR(found.st_mode);
    } else if (errno == ENOENT && !(file->flags & (O_CREAT | O_NOFOLLOW))) {
        file->error = ENOENT;
        return;
    }
    if (borrows)
        in_private_table(use_file, file);
    else
        use_file(file);
}

int with_open_file(const char *path, int flags, mode_t mode, int (*use)(int descriptor, void *argument), void *argument)
{
    struct file_use file = {path, flags, mode, use, argument, 0};
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    if (own_relay)
        use_file(&file);
    else
        use_file_from_programs_thread(&file);
    pthread_setcancelstate(cancel_state, NULL);
    return file.error;
}

void in_program_table(void (*work)(void *argument), void *argument)
{
    if (own_relay)
        own_relay(work, argument);
    else
        work(argument);
}

void descriptors_set_relay(descriptor_relay relay)
{
    own_relay = relay;
}

bool descriptors_are_private(void)
{
    return own_relay;
}
