/* Notifies collectors of threads that the program starts with pthread_create, thrd_create or std::thread. */
#pragma once
#include <stdbool.h>

/* All run on the thread itself, the first three with profiler_depth raised. Any may be NULL. */
struct thread_listener {
    void (*started)(void);        /* before its function */
    void (*ending)(void);         /* however it ends; its entry in the registry is removed next */
    void (*adopted)(void);        /* see thread_events_adopt */
    void (*labels_changed)(void); /* perhaps in a signal handler */
};

/*
 * Registers a listener permanently. Calling it twice is harmless. False if libc can't be patched, so that `started` is
 * never called.
 */
bool thread_events_listen(const struct thread_listener *listener);

/*
 * Makes known a thread that began without `started`: it gets `ending`, and while the registry is open an entry and
 * `adopted`. Cheap when repeated. Not for signal handlers, nor with the registry's lock held.
 */
void thread_events_adopt(void);

/* Call after each change to this_thread.labels. */
void thread_events_tell_labels_changed(void);
