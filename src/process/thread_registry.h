/*
 * One entry for each of the program's threads that the profiler has met. When a thread ends, the next one gets its
 * entry. Entries are never unmapped, so handlers and hooks may walk the list and add their own thread without a lock.
 * Removing an entry, and adding another thread's, take the registry's lock.
 */
#pragma once
#include <pthread.h>
#include <stddef.h>

#include "runtime/rcu.h"

#define THREAD_ENTRY_BYTES 4096

struct thread {
    _Atomic(struct thread *) next;
    _Atomic pid_t tid; /* 0 if the entry is free */
    _Atomic uint32_t identity;
    _Atomic uintptr_t routine;   /* see thread_description */
    _Atomic(const void *) owner; /* its thread_self(), once the thread itself has used the entry */
    /* NULL unless we will hear of its end. Another thread may follow it while it holds the lock. */
    _Atomic(const struct thread_state *) state;
    _Alignas(64) char parts[];
};

/* Room in every entry for one user's state. It starts as zeros, and passes from thread to thread as it was left. */
struct thread_part {
    size_t size;
    void (*removed)(struct thread *thread);
    size_t offset;
};

extern _Atomic(struct thread *) thread_entries;
extern HOT_TLS struct thread *last_own_entry;

#define FOR_EACH_THREAD_ENTRY(name) for (struct thread * (name) = thread_entries; (name); (name) = (name)->next)
#define FOR_EACH_THREAD(name)   \
    FOR_EACH_THREAD_ENTRY(name) \
        if ((name)->tid != 0)

/* ---- Signal-safe. They keep errno. ---- */

static inline void *thread_part_of(struct thread *thread, const struct thread_part *part)
{
    return thread->parts + part->offset;
}

/* NULL if the calling thread has not used an entry yet. */
static inline struct thread *thread_own_if_known(void)
{
    struct thread *own = last_own_entry;
    return own && atomic_load_explicit(&own->owner, memory_order_relaxed) == thread_self() ? own : NULL;
}

/* NULL if it has no entry. */
struct thread *thread_find(pid_t tid);

/* The calling thread's entry, which is added if need be. NULL if there is no memory. */
struct thread *thread_own(void);

/* The number by which records name a thread: see runtime/thread.h. The second is for the calling thread. */
uint32_t thread_identity_of(struct thread *thread);
uint32_t thread_identity(void);

/* ---- Not for handlers and hooks ---- */

/* Once for each recorder, around all of its collectors. Opening fails only for lack of memory. */
bool thread_registry_open(void);
void thread_registry_close(void);
bool thread_registry_is_open(void);

/*
 * Adds a part permanently. Calling it twice is harmless. `part` must be static, with its size set. `removed` may be
 * NULL. It is called with the lock held, for a thread that is the caller or has ended.
 */
void thread_part_reserve(struct thread_part *part, void (*removed)(struct thread *thread));

void thread_registry_lock(void);
void thread_registry_unlock(void);
bool thread_registry_has_lock_at(uintptr_t address);

/* With the lock held. Adds the threads that began unannounced, and removes those that ended so. False without /proc. */
bool thread_registry_scan(void);

/* Threads are often named after they start. This reads the names afresh. */
void thread_registry_refresh_names(void);

/* After the snapshot that ends a period: frees the numbers of the threads that ended in it. */
void thread_registry_recycle(void);

/* ---- Among the registry's own files and thread_events.c ---- */

extern struct rcu_ptr thread_adding_rcu;
extern _Atomic pthread_key_t thread_ending_key; /* its destructor tells of a thread's end */
#define NO_ENDING_KEY ((pthread_key_t)-1)

struct thread *thread_find_or_add(pid_t tid);
void thread_refresh_name(struct thread *thread);
void thread_remove_own(void);

/* For a thread that has just begun: an entry with its tid may be that of an earlier one. */
void thread_remove_predecessor(void);
