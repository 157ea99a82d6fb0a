#include "process/thread_events.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <threads.h>

#include "base/array.h"
#include "interpose/interpose.h"
#include "process/background.h"
#include "process/listeners.h"
#include "process/signal_mask.h"
#include "process/thread_registry.h"
#include "runtime/code.h"
#include "runtime/sandbox.h"

DECLARE_REAL(pthread_create);
DECLARE_REAL(thrd_create);

static struct listeners listeners;

/* ---- Endings: a key's destructor runs however a thread ends ---- */

static char first_round, second_round;
static HOT_TLS bool has_ended; /* from then on, the destructor may never run again */

/*
 * Waits one round, so that the work of the program's own destructors is still recorded. A thread of ours has an entry
 * if libc called a probed function as it started. It ends unannounced, since the relay may be gone by now.
 */
static void on_thread_end(void *round)
{
    if (is_sandboxed() || background_is_caller())
        return;
    profiler_enter();
    if (round == &second_round || pthread_setspecific(thread_ending_key, &second_round) != 0) {
        has_ended = true;
        LISTENERS_TELL(&listeners, struct thread_listener, ending)
        thread_remove_own();
    }
    profiler_leave();
}

static void create_ending_key(void)
{
    pthread_key_t key;
    if (pthread_key_create(&key, on_thread_end) == 0)
        thread_ending_key = key;
}

/* Returns whether the thread has an entry. */
static bool register_thread(void)
{
    struct thread *own = thread_registry_is_open() ? thread_own() : NULL;
    if (pthread_setspecific(thread_ending_key, &first_round) == 0 && own)
        own->state = &this_thread;
    return own != NULL;
}

void thread_events_adopt(void)
{
    const struct thread *own = thread_own_if_known();
    if ((own && own->state) || has_ended || thread_ending_key == NO_ENDING_KEY)
        return;
    int saved_errno = errno;
    profiler_enter();
    if (register_thread())
        LISTENERS_TELL(&listeners, struct thread_listener, adopted)
    profiler_leave();
    errno = saved_errno;
}

OVERHEAD_CODE void thread_events_tell_labels_changed(void)
{
    LISTENERS_TELL(&listeners, struct thread_listener, labels_changed)
}

/* ---- Starts ---- */

struct start {
    void *function;
    void *argument;
};

/* These come from a pool, because a thread's first free makes glibc map an arena that it may never have needed. */
static struct handover {
    struct start start;
    atomic_bool taken;
    bool on_heap;
} pool[128];

/* NULL if the thread is to start unseen. */
static struct handover *hand_over(void *function, void *argument)
{
    if (this_thread.profiler_depth || !listeners.items[0])
        return NULL;
    struct start start = {function, argument};
    for (struct handover *handover = pool; handover < pool + ARRAY_LENGTH(pool); handover++) {
        if (!atomic_exchange(&handover->taken, true)) {
            handover->start = start;
            return handover;
        }
    }
    int saved_errno = errno;
    profiler_enter();
    struct handover *handover = malloc(sizeof *handover);
    if (handover)
        *handover = (struct handover){.start = start, .on_heap = true};
    profiler_leave();
    errno = saved_errno;
    return handover;
}

static void give_back(struct handover *handover)
{
    profiler_enter();
    if (handover->on_heap)
        free(handover); /* NOLINT(clang-analyzer-unix.Malloc): none in the pool is on_heap */
    else
        handover->taken = false;
    profiler_leave();
}

static struct start begin_thread(struct handover *handover)
{
    struct start start = handover->start;
    int saved_errno = errno;
    profiler_enter();
    give_back(handover);
    if (thread_registry_is_open())
        thread_remove_predecessor();
    if (register_thread())
        thread_own()->routine = (uintptr_t)start.function;
    LISTENERS_TELL(&listeners, struct thread_listener, started)
    profiler_leave();
    errno = saved_errno;
    return start;
}

TRANSPARENT_FRAME static void *run_posix_thread(void *handover)
{
    struct start start = begin_thread(handover);
    return ((void *(*)(void *))start.function)(start.argument);
}

TRANSPARENT_FRAME static int run_c11_thread(void *handover)
{
    struct start start = begin_thread(handover);
    return ((thrd_start_t)start.function)(start.argument);
}

TRANSPARENT_FRAME static int wrap_pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                                                 void *(*function)(void *), void *argument)
{
    struct handover *handover = hand_over((void *)function, argument);
    int revealed = signal_mask_reveal();
    int error = handover ? real_pthread_create(thread, attributes, run_posix_thread, handover)
                         : real_pthread_create(thread, attributes, function, argument);
    signal_mask_conceal(revealed);
    if (error && handover)
        give_back(handover);
    return error;
}

TRANSPARENT_FRAME static int wrap_thrd_create(thrd_t *thread, thrd_start_t function, void *argument)
{
    struct handover *handover = hand_over((void *)function, argument);
    int revealed = signal_mask_reveal();
    int result =
        handover ? real_thrd_create(thread, run_c11_thread, handover) : real_thrd_create(thread, function, argument);
    signal_mask_conceal(revealed);
    if (result != thrd_success && handover)
        give_back(handover);
    return result;
}

bool thread_events_listen(const struct thread_listener *listener)
{
    static const struct interposer interposers[] = {INTERPOSER(pthread_create), OPTIONAL_INTERPOSER(thrd_create)};
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, create_ending_key);
    /* Without the key, a thread would start and never be heard to end. */
    return thread_ending_key != NO_ENDING_KEY && listeners_add(&listeners, listener) &&
           interpose(interposers, ARRAY_LENGTH(interposers)) == PROF_OK;
}
