/* The side of the registry that takes its lock. */
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/single_threaded.h>
#include <unistd.h>

#include "base/fork.h"
#include "base/io.h"
#include "process/background.h"
#include "process/listeners.h"
#include "process/thread_registry.h"
#include "runtime/clock.h"
#include "runtime/task_file.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int holder_cancel_state;
static atomic_uint open_count;
static struct listeners parts;

/* The program's threads hold it across system calls, where a pending cancellation would leave it locked. */
void thread_registry_lock(void)
{
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    pthread_mutex_lock(&lock);
    holder_cancel_state = cancel_state;
}

void thread_registry_unlock(void)
{
    int cancel_state = holder_cancel_state;
    pthread_mutex_unlock(&lock);
    pthread_setcancelstate(cancel_state, NULL);
}

bool thread_registry_has_lock_at(uintptr_t address)
{
    return address - (uintptr_t)&lock < sizeof lock;
}

void thread_part_reserve(struct thread_part *part, void (*removed)(struct thread *thread))
{
    static size_t used;
    if (listeners_have(&parts, part))
        return;
    part->removed = removed;
    part->offset = used;
    used += (part->size + _Alignof(struct thread) - 1) & ~(_Alignof(struct thread) - 1);
    if (sizeof(struct thread) + used > THREAD_ENTRY_BYTES || !listeners_add(&parts, part))
        abort(); /* the sizes are constants, so any test meets this */
}

/* ---- Removing ---- */

static void free_entry(struct thread *thread)
{
    identity_keep(atomic_exchange(&thread->identity, THREAD_UNKNOWN));
    thread->routine = 0;
    thread->state = NULL;
    thread->owner = NULL;
    thread->tid = 0;
}

static void remove_entry(struct thread *thread)
{
    LISTENERS_TELL(&parts, struct thread_part, removed, thread)
    free_entry(thread);
}

static void remove_if_ended(struct thread *thread)
{
    pid_t tid = thread->tid;
    if (tid != 0 && clock_gettime(thread_cpu_clock(tid, CPU_CLOCK_EXACT), &(struct timespec){0}) != 0 &&
        tgkill(getpid(), tid, 0) != 0 && errno == ESRCH)
        remove_entry(thread);
}

void thread_remove_own(void)
{
    static struct thread *next_to_check;
    struct thread *own = thread_own_if_known();
    if (!own)
        return;
    thread_registry_lock();
    if (own->identity != THREAD_UNKNOWN)
        thread_refresh_name(own);
    remove_entry(own);
    /* A thread may end unannounced, as when its last destructor runs a hook. Each that ends looks in on one. */
    next_to_check = next_to_check && next_to_check->next ? next_to_check->next : thread_entries;
    if (!next_to_check->state)
        remove_if_ended(next_to_check);
    thread_registry_unlock();
}

void thread_remove_predecessor(void)
{
    thread_registry_lock();
    struct thread *found = thread_own_if_known() ? NULL : thread_find(gettid());
    if (found)
        remove_entry(found);
    thread_registry_unlock();
}

/* ---- The whole list ---- */

bool thread_registry_scan(void)
{
    if (__libc_single_threaded)
        return true;
    FOR_EACH_THREAD(thread)
        remove_if_ended(thread);
    /* A thread that is adding itself may have passed an entry that has been freed since. */
    rcu_synchronize(&thread_adding_rcu);
    struct buffer names = {0};
    bool was_read = read_folder("/proc/self/task", &names) == 0;
    FOR_EACH_NAME(name, &names) {
        pid_t tid = task_of_entry(name);
        if (tid > 0 && !background_owns(tid))
            thread_find_or_add(tid);
    }
    buffer_free(&names);
    return was_read;
}

void thread_registry_refresh_names(void)
{
    /* The lock is taken for each in turn, so that a thread that starts or ends never waits for them all. */
    FOR_EACH_THREAD(thread) {
        thread_registry_lock();
        if (thread_identity_is_single(thread->identity))
            thread_refresh_name(thread);
        thread_registry_unlock();
    }
}

void thread_registry_recycle(void)
{
    thread_registry_lock();
    FOR_EACH_THREAD(thread) {
        remove_if_ended(thread);
        identity_keep(thread->identity);
    }
    identities_recycle();
    FOR_EACH_THREAD(thread)
        if (thread->identity != THREAD_UNKNOWN && !thread_identity_is_single(thread->identity))
            thread_refresh_name(thread);
    thread_registry_unlock();
}

static void forget_identities(void)
{
    FOR_EACH_THREAD(thread)
        thread->identity = THREAD_UNKNOWN;
    current_period++;
    identities_recycle();
}

/* Every recorder is abandoned, and each user of a part sees to its own. */
static void after_fork_in_child(void)
{
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    rcu_after_fork(&thread_adding_rcu);
    open_count = 0;
    FOR_EACH_THREAD(thread) {
        if (thread == thread_own_if_known())
            thread->tid = gettid();
        else
            free_entry(thread);
    }
    forget_identities();
}

bool thread_registry_open(void)
{
    static const struct fork_handlers handlers = {.in_child = after_fork_in_child};
    if (!fork_listen(&handlers))
        return false;
    open_count++;
    return true;
}

void thread_registry_close(void)
{
    thread_registry_lock();
    if (--open_count == 0)
        forget_identities();
    thread_registry_unlock();
}

bool thread_registry_is_open(void)
{
    return open_count > 0;
}
