/* The side of the registry that runs in handlers and hooks. */
#include "process/thread_registry.h"

#include <errno.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "runtime/pages.h"
#include "runtime/task_file.h"

/* glibc keeps this many keys' values in the thread itself. Setting a later one allocates, which a hook may not. */
#define KEYS_WITHOUT_ALLOCATION 32

_Atomic(struct thread *) thread_entries;
HOT_TLS struct thread *last_own_entry;
struct rcu_ptr thread_adding_rcu;
_Atomic pthread_key_t thread_ending_key = NO_ENDING_KEY;

struct thread *thread_find(pid_t tid)
{
    FOR_EACH_THREAD_ENTRY(thread)
        if (thread->tid == tid)
            return thread;
    return NULL;
}

static struct thread *follow_or_append(_Atomic(struct thread *) *link)
{
    struct thread *found = *link;
    if (found)
        return found;
    struct thread *created = pages_map(THREAD_ENTRY_BYTES);
    if (!created)
        return NULL;
    if (atomic_compare_exchange_strong(link, &found, created))
        return created;
    pages_unmap(created, THREAD_ENTRY_BYTES);
    return found;
}

/* It takes the first free entry. So two that add the same tid at once get the same entry, unless one is freed. */
struct thread *thread_find_or_add(pid_t tid)
{
    struct thread *thread = thread_find(tid);
    for (_Atomic(struct thread *) *link = &thread_entries; !thread;) {
        struct thread *entry = follow_or_append(link);
        if (!entry)
            break;
        pid_t found = entry->tid;
        if ((found == 0 && atomic_compare_exchange_strong(&entry->tid, &found, tid)) || found == tid)
            thread = entry;
        link = &entry->next;
    }
    return thread;
}

struct thread *thread_own(void)
{
    struct thread *own = thread_own_if_known();
    if (own)
        return own;
    int saved_errno = errno;
    struct rcu_read read = rcu_read_lock(&thread_adding_rcu);
    own = thread_find_or_add(gettid());
    rcu_read_unlock(read);
    if (own) {
        last_own_entry = own;
        own->owner = thread_self();
        if (thread_ending_key < KEYS_WITHOUT_ALLOCATION)
            pthread_setspecific(thread_ending_key, own);
    }
    errno = saved_errno;
    return own;
}

/* ---- Names and numbers ---- */

static bool read_name(const struct thread *thread, char name[THREAD_NAME_SIZE + 1])
{
    if (thread == thread_own_if_known())
        return prctl(PR_GET_NAME, name) == 0;
    ssize_t length = task_file_read(thread->tid, "comm", name, THREAD_NAME_SIZE + 1);
    if (length > 0)
        name[length - 1] = '\0';
    return length > 0;
}

/* A thread in a pool moves to the pool of its new name, or to a number of its own if one has come free. */
void thread_refresh_name(struct thread *thread)
{
    int saved_errno = errno;
    char name[THREAD_NAME_SIZE + 1] = "";
    uint32_t identity = thread->identity;
    bool has_name = read_name(thread, name);
    if (has_name && thread_identity_is_single(identity))
        identity_rename(identity, name);
    else if (has_name || identity == THREAD_UNKNOWN)
        atomic_compare_exchange_strong(&thread->identity, &identity,
                                       identity_create(thread->tid, name, thread->routine));
    errno = saved_errno;
}

uint32_t thread_identity_of(struct thread *thread)
{
    if (thread->identity == THREAD_UNKNOWN)
        thread_refresh_name(thread);
    return thread->identity;
}

uint32_t thread_identity(void)
{
    static HOT_TLS unsigned pooled_uses;
    struct thread *own = thread_own_if_known();
    if (!own && !(own = thread_own()))
        return THREAD_UNKNOWN;
    uint32_t identity = atomic_load_explicit(&own->identity, memory_order_relaxed);
    if (thread_identity_is_single(identity))
        return identity;
    /* A pool can't be renamed afterwards, so the name is read again on the way, ever less often. */
    pooled_uses++;
    if (identity == THREAD_UNKNOWN || (pooled_uses & (pooled_uses - 1)) == 0)
        thread_refresh_name(own);
    return own->identity;
}
