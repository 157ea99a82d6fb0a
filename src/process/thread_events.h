/* Tells collectors of threads that the program starts with pthread_create, thrd_create or std::thread. */
#pragma once
#include <stdbool.h>

/* Both run on the thread itself, with profiler_depth raised. Either may be NULL. */
struct thread_listener {
    void (*started)(void); /* before its function */
    void (*ending)(void);  /* however it ends */
};

/* Listens for good; again is harmless. False if libc can't be patched, so that `started` is never called. */
bool thread_events_listen(const struct thread_listener *listener);

/* Asks for `ending` on a thread that began without `started`. Not for signal handlers. */
void thread_events_adopt(void);
