#include "collectors/locks/plain_mutex.h"

#include <string.h>
#include <unistd.h>

#include "base/fork.h"
#include "interpose/interpose.h"

static void forget_owner(void)
{
    plain_mutex_owner = 0;
}

/* With lock elision, for one, it does not. */
static bool libc_does_the_same(void)
{
    pthread_mutex_t theirs = PTHREAD_MUTEX_INITIALIZER, ours = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&theirs);
    /* NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): the bytes are the point */
    bool is_same = plain_mutex_take(&ours, gettid()) && memcmp(&ours, &theirs, sizeof ours) == 0;
    pthread_mutex_unlock(&theirs);
    return is_same;
}

void plain_mutex_check(void)
{
    static const struct fork_handlers handlers = {.in_child = forget_owner};
    static bool has_checked;
    if (has_checked)
        return;
    has_checked = true;
    const void *libc = find_definition("gnu_get_libc_version").module;
    plain_mutex_is_known = find_definition("pthread_mutex_lock").module == libc &&
                           find_definition("pthread_mutex_trylock").module == libc && !is_under_valgrind() &&
                           libc_does_the_same() && fork_listen(&handlers);
}
