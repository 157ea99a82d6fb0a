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
    bool is_stepped;         /* its instructions are being counted, so its trap flag is on outside the library */
    bool has_lost_trap_flag;
};

extern HOT_TLS struct thread_state this_thread;

/* The stores are atomic for the sake of the wall sampler, which reads other threads' depths. */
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

/*
 * Goes up just before a snapshot that ends a period. The numbers of threads and labels are stamped with it when they
 * are used. After that snapshot, no record holds a number with an older stamp, and so it can be given out again.
 */
extern atomic_uint current_period;

struct thread_description {
    pid_t tid; /* 0 for a pool of threads that share the rest */
    char name[THREAD_NAME_SIZE];
    uintptr_t routine; /* the function that it was started with, or 0 if that is not known */
};

/*
 * A new number. The first thousand or so threads of a period each get their own. Later ones are pooled by name and
 * routine, so that memory does not grow with the number of threads that come and go.
 */
uint32_t identity_create(pid_t tid, const char *name, uintptr_t routine);

/* Whether no other thread that runs can have this number. */
static inline bool thread_identity_is_single(uint32_t identity)
{
    return identity != THREAD_UNKNOWN && identity <= THREAD_IDENTITIES / 2;
}

struct thread_description thread_describe(uint32_t identity);

/* For a single thread's number. */
void identity_rename(uint32_t identity, const char *name);

/* Stamps a number that a thread or a record of the current period has. */
void identity_keep(uint32_t identity);

/* Frees the numbers that were not stamped in the current period. */
void identities_recycle(void);
