/* What the background threads need of glibc's threads, beyond its interface. */
#pragma once
#include <sys/types.h>

/* Once, before the others. */
void libc_threads_prepare(void);

/* A detached thread that blocks every signal. It must not end before this returns. Returns 0 or an errno value. */
int libc_threads_create(void *(*function)(void *), void *argument, pid_t *tid);

/* A thread that has returned still counts as one of the process's until the kernel is through with it. Accepts 0. */
void libc_threads_await_exit(pid_t tid);

/* glibc calls exit(0) when the last thread ends, which ours keep from happening. This does so if only they are left. */
void libc_threads_exit_if_only(unsigned ours);
