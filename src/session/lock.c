#include "session/lock.h"

#include <pthread.h>

#include "base/error.h"
#include "runtime/clock.h"
#include "runtime/thread.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static HOT_TLS bool is_mine;

prof_status lock_check_not_mine(void)
{
    if (!is_mine)
        return PROF_OK;
    return fail(PROF_ERR_RUNNING, "Profiler is already running on this thread: it can't be steered from its logger, "
                                  "from a function that it calls, or from a signal handler");
}

prof_status lock_take(void)
{
    prof_status status = lock_check_not_mine();
    if (status == PROF_OK) {
        is_mine = true;
        pthread_mutex_lock(&lock);
    }
    return status;
}

bool lock_take_within(uint64_t patience_ns)
{
    struct timespec deadline = timespec_of(clock_ns(CLOCK_REALTIME) + patience_ns);
    is_mine = pthread_mutex_timedlock(&lock, &deadline) == 0;
    return is_mine;
}

bool lock_is_mine(void)
{
    return is_mine;
}

void lock_drop(void)
{
    pthread_mutex_unlock(&lock);
    is_mine = false;
}

bool lock_after_fork(void)
{
    bool was_in_use = pthread_mutex_trylock(&lock) != 0;
    if (was_in_use)
        pthread_mutex_init(&lock, NULL);
    else
        pthread_mutex_unlock(&lock);
    return was_in_use;
}
