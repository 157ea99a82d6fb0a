/* A few listeners that are never removed, and read without a lock. The list ends at the first NULL. */
#pragma once
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

#define MAX_LISTENERS 12

struct listeners {
    _Atomic(const void *) items[MAX_LISTENERS + 1];
};

/* False if there is no room. Adding one twice is harmless. */
static inline bool listeners_add(struct listeners *listeners, const void *listener)
{
    for (size_t index = 0; index < MAX_LISTENERS; index++) {
        const void *found = NULL;
        if (atomic_compare_exchange_strong(&listeners->items[index], &found, listener) || found == listener)
            return true;
    }
    return false;
}

static inline bool listeners_have(const struct listeners *listeners, const void *listener)
{
    for (size_t index = 0; listeners->items[index]; index++)
        if (listeners->items[index] == listener)
            return true;
    return false;
}

/* Calls one member of each `type`, where it is set, with any further arguments. */
#define LISTENERS_TELL(listeners, type, event, ...)                 \
    for (size_t index_ = 0; (listeners)->items[index_]; index_++) { \
        const type *listener_ = (listeners)->items[index_];         \
        if (listener_->event)                                       \
            listener_->event(__VA_ARGS__);                          \
    }
