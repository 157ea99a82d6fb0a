#include "base/loader.h"

#include <pthread.h>
#include <time.h>

#include "base/fork.h"

/* Recursive, so that unlocking it is harmless after a wait that gave up. */
static pthread_mutex_t walking = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;

/* The wait has an end, since a visitor may need a lock that one of the program's own fork handlers has taken. */
static void wait_for_walk(void)
{
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec++;
    pthread_mutex_timedlock(&walking, &deadline);
}

static void allow_walks(void)
{
    pthread_mutex_unlock(&walking);
}

static void allow_walks_in_child(void)
{
    walking = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
}

int loader_for_each(int (*visit)(struct dl_phdr_info *image, size_t size, void *argument), void *argument)
{
    static const struct fork_handlers handlers = {wait_for_walk, allow_walks, allow_walks_in_child, NULL};
    fork_listen(&handlers);
    pthread_mutex_lock(&walking);
    int result = dl_iterate_phdr(visit, argument);
    pthread_mutex_unlock(&walking);
    return result;
}
