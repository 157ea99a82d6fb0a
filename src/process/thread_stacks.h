/*
 * Stacks for our own threads. libc's would each take 8 MiB of the program's limits, be locked by its mlockall, and be
 * handed on to its threads afterwards. One thread at a time may call these.
 */
#pragma once
#include <sys/types.h>

struct thread_stack {
    struct thread_stack *next;
    char *bottom;
    size_t size;
    pid_t tid; /* for the caller to set, once the thread exists */
};

/* Once, before the rest. */
void thread_stacks_prepare(void);

/* `room` is a multiple of 64 KiB. NULL if memory has run out. */
struct thread_stack *thread_stack_create(size_t room);

/* Unmaps those whose threads are gone. */
void thread_stacks_reclaim(void);
