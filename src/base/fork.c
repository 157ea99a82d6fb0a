#include "base/fork.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stddef.h>

#include "runtime/sandbox.h"

#define MAX_HANDLERS 32

/* The list ends at the first NULL. */
static _Atomic(const struct fork_handlers *) listed[MAX_HANDLERS + 1];
static atomic_bool is_registered, needs_another_try;

/* One that is added during a fork has missed its `before`, and so must not get its `in_parent`. */
static __thread size_t prepared;

static size_t count_listed(void)
{
    size_t count = 0;
    while (listed[count] && !is_sandboxed())
        count++;
    return count;
}

static void before(void)
{
    prepared = count_listed();
    for (size_t index = 0; index < prepared; index++)
        if (listed[index]->first)
            listed[index]->first();
    for (size_t index = prepared; index-- > 0;)
        if (listed[index]->before)
            listed[index]->before();
}

static void in_parent(void)
{
    for (size_t index = 0; index < prepared; index++)
        if (listed[index]->in_parent)
            listed[index]->in_parent();
}

static void in_child(void)
{
    size_t count = count_listed();
    for (size_t index = 0; index < count; index++)
        if (listed[index]->in_child)
            listed[index]->in_child();
    for (size_t index = 0; index < count; index++)
        if (listed[index]->last_in_child)
            listed[index]->last_in_child();
}

static void register_with_libc(void)
{
    is_registered = is_registered || pthread_atfork(before, in_parent, in_child) == 0;
    needs_another_try = !is_registered;
}

bool fork_listen(const struct fork_handlers *handlers)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, register_with_libc);
    if (atomic_exchange(&needs_another_try, false))
        register_with_libc();
    for (size_t index = 0; is_registered && index < MAX_HANDLERS; index++) {
        const struct fork_handlers *found = NULL;
        if (atomic_compare_exchange_strong(&listed[index], &found, handlers) || found == handlers)
            return true;
    }
    return false;
}

__attribute__((weak, visibility("default"))) void __lsan_do_leak_check(void);

bool allocator_is_sanitized(void)
{
    return __lsan_do_leak_check;
}
