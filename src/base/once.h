/* Setting something up on its first use, which may be on any thread of the program. */
#pragma once
#include <errno.h>
#include <pthread.h>

/* pthread_once, but it keeps errno, and is no cancellation point whatever `function` calls. */
static inline void run_once(pthread_once_t *once, void (*function)(void))
{
    int cancel_state, saved_errno = errno;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    pthread_once(once, function);
    pthread_setcancelstate(cancel_state, NULL);
    errno = saved_errno;
}
