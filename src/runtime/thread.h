/* What each thread keeps for the profiler, and the numbers by which records name threads. Signal-safe. */
#pragma once
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Any other model may call the allocator on a thread's first access. Keep the sum small, for dlopen's sake. */
#define HOT_TLS __thread __attribute__((tls_model("initial-exec")))

#define THREAD_NAME_SIZE 16
#define THREAD_UNKNOWN 0u
#define THREAD_IDENTITIES 4097u /* every number is under this */

struct thread_state {
    unsigned profiler_depth; /* nonzero while the thread does the profiler's own work, which is never recorded */
    uint32_t labels;         /* see labels/labels.h */
    uint32_t identity;
    uint32_t identity_era;
};

extern HOT_TLS struct thread_state this_thread;

/* The stores are atomic for the sake of the sampler's watcher, which reads other threads' depths. */
static inline void profiler_enter(void)
{
    __atomic_store_n(&this_thread.profiler_depth, this_thread.profiler_depth + 1, __ATOMIC_RELAXED);
    atomic_signal_fence(memory_order_seq_cst);
}

static inline void profiler_leave(void)
{
    atomic_signal_fence(memory_order_seq_cst);
    __atomic_store_n(&this_thread.profiler_depth, this_thread.profiler_depth - 1, __ATOMIC_RELAXED);
}

/* Stands for the calling thread in a comparison, as for threads=current. */
static inline const void *thread_self(void)
{
    return &this_thread;
}

struct thread_description {
    pid_t tid; /* 0 for a pool of threads that share a name */
    char name[THREAD_NAME_SIZE];
};

/*
 * The calling thread's number. The first thousand or so threads each get their own. Later ones are pooled by name,
 * so that memory does not grow with the number of threads that come and go.
 */
uint32_t thread_identity(void);

/* Whether no other thread that runs can have this number. */
static inline bool thread_identity_is_single(uint32_t identity)
{
    return identity != THREAD_UNKNOWN && identity <= THREAD_IDENTITIES / 2;
}

/* The number of another thread, whose name the caller has found. */
uint32_t thread_identity_of(pid_t tid, const char *name);

struct thread_description thread_describe(uint32_t identity);

/* Threads are often named after they start. This takes the caller's name afresh: call it as the thread ends. */
void thread_refresh_own_name(void);

/* The same for every numbered thread that still runs. Not for handlers. */
void thread_refresh_names(void);

/* Reads a thread's name from /proc. False if it has ended, or /proc is out of reach. */
bool thread_read_name(pid_t tid, char name[THREAD_NAME_SIZE]);

/* Frees every number. Only when no collector is open, or in a forked child. */
void thread_forget_identities(void);
