/*
 * The library's fork handlers, behind one pthread_atfork. So one of them can be sure to run last in the child, and may
 * itself add handlers there, on which glibc before 2.36 would hang.
 */
#pragma once
#include <stdbool.h>

/* Any may be NULL. They run in the order that pthread_atfork would give them. */
struct fork_handlers {
    void (*first)(void); /* ahead of every `before`, and so of the locks that those take */
    void (*before)(void);
    void (*in_parent)(void);
    void (*in_child)(void);
    void (*last_in_child)(void); /* after every `in_child` */
};

/* Listens for good; again is harmless. `handlers` must be static. False if memory has run out. */
bool fork_listen(const struct fork_handlers *handlers);
