/* What the background threads need of glibc's threads, beyond its interface. */
#pragma once
#include <stdbool.h>
#include <sys/types.h>

/* Once, before the others. */
void libc_threads_prepare(void);

/* A detached thread that blocks every signal. It must not end before this returns. Returns 0 or an errno value. */
int libc_threads_create(void *(*function)(void *), void *argument, size_t stack_size, pid_t *tid);

/* A thread that has returned still counts as one of the process's until the kernel is through with it. Accepts 0. */
void libc_threads_await_exit(pid_t tid);

/* False also if glibc does not tell. It needs no libc_threads_prepare. */
bool libc_threads_are_several(void);

struct program_ending {
    bool calls_exit; /* its last thread ended through libc, which would have called exit(0) */
    int wait_status; /* otherwise, how the main thread ended: by a raw system call, or killed by a sandbox */
};

/* Whether the program's last thread has ended, so that only `ours` keep the process alive. */
bool libc_threads_are_only_ours(unsigned ours, struct program_ending *ending);

/* Ends the process as it would have ended without our threads. Takes a struct program_ending, and returns at once. */
void libc_threads_end_process(void *ending);
