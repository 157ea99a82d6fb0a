#include "process/counter_events.h"

#include <stdarg.h>
#include <sys/prctl.h>

#include "base/array.h"
#include "interpose/interpose.h"
#include "process/listeners.h"
#include "runtime/clock.h"
#include "runtime/code.h"

DECLARE_REAL(prctl);

static struct listeners listeners;

TRANSPARENT_FRAME static int wrap_prctl(int option, ...)
{
    unsigned long arguments[4];
    va_list rest;
    va_start(rest, option);
    for (size_t index = 0; index < ARRAY_LENGTH(arguments); index++)
        arguments[index] = va_arg(rest, unsigned long);
    va_end(rest);
    if (option == PR_SET_TSC && (unsigned)arguments[0] == PR_TSC_SIGSEGV) {
        counter_is_forbidden = true;
        LISTENERS_TELL(&listeners, struct counter_listener, losing)
    }
    return real_prctl(option, arguments[0], arguments[1], arguments[2], arguments[3]);
}

void counter_events_watch(void)
{
    static const struct interposer interposers[] = {OPTIONAL_INTERPOSER(prctl)};
    int setting = 0; /* valgrind does not know that the call sets it */
    if (prctl(PR_GET_TSC, &setting) != 0)
        return;
    if (setting == PR_TSC_SIGSEGV)
        counter_is_forbidden = true;
    interpose(interposers, ARRAY_LENGTH(interposers));
}

void counter_events_listen(const struct counter_listener *listener)
{
    listeners_add(&listeners, listener);
}

void counter_allow_own_thread(void)
{
    if (counter_is_forbidden)
        prctl(PR_SET_TSC, PR_TSC_ENABLE);
}
