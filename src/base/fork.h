/*
 * The library's fork handlers, behind one pthread_atfork. This lets one handler run last in the child, and add further
 * handlers there, which would hang in glibc before 2.36.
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

/*
 * Registers the handlers permanently. Calling it twice is harmless. `handlers` must be static. False if memory has run
 * out.
 */
bool fork_listen(const struct fork_handlers *handlers);

/*
 * The allocator of AddressSanitizer and LeakSanitizer takes no care of forks. If another thread is inside it, the child
 * may hang in its next malloc or free. So a child's handlers call neither, unless they know better.
 */
bool allocator_is_sanitized(void);
