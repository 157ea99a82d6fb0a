#include "process/signal_guard.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <sys/signalfd.h>

#include "base/array.h"
#include "interpose/interpose.h"
#include "process/signal_mask.h"
#include "process/signal_set.h"
#include "runtime/clock.h"
#include "runtime/code.h"

DECLARE_REAL(sigwait);
DECLARE_REAL(sigwaitinfo);
DECLARE_REAL(sigtimedwait);
DECLARE_REAL(signalfd);
DECLARE_REAL(sigsuspend);
DECLARE_REAL(ppoll);
DECLARE_REAL(pselect);
DECLARE_REAL(epoll_pwait);
DECLARE_REAL(epoll_pwait2);
static int (*real___ppoll_chk)(struct pollfd *, nfds_t, const struct timespec *, const sigset_t *, size_t);

static atomic_int guarded;
static _Atomic(sighandler_t) our_handler;

/* Our signal, if its place in `set` is as `member` says and the program has not taken it over. Otherwise 0. */
static int our_signal(const sigset_t *set, bool member)
{
    int number = guarded;
    return set && number && sigismember(set, number) == member && signal_handler_of(number) == our_handler ? number : 0;
}

/* ---- Calls that take a pending signal ---- */

static struct timespec time_left(struct timespec timeout, uint64_t began_ns)
{
    struct timespec spent = timespec_of(clock_ns(CLOCK_MONOTONIC) - began_ns);
    struct timespec left = {timeout.tv_sec - spent.tv_sec, timeout.tv_nsec - spent.tv_nsec};
    if (left.tv_nsec < 0) {
        left.tv_nsec += (long)NS_PER_S;
        left.tv_sec--;
    }
    return left.tv_sec < 0 ? (struct timespec){0} : left;
}

TRANSPARENT_FRAME static int wrap_sigtimedwait(const sigset_t *set, siginfo_t *info, const struct timespec *timeout)
{
    int ours = our_signal(set, true);
    if (!ours)
        return real_sigtimedwait(set, info, timeout);
    uint64_t began_ns = clock_ns(CLOCK_MONOTONIC);
    siginfo_t taken;
    int number = real_sigtimedwait(set, &taken, timeout);
    while (number == ours && !signal_mask_take(&taken)) {
        struct timespec left = timeout ? time_left(*timeout, began_ns) : (struct timespec){0};
        number = real_sigtimedwait(set, &taken, timeout ? &left : NULL);
    }
    if (number > 0 && info)
        *info = taken;
    return number;
}

TRANSPARENT_FRAME static int wrap_sigwaitinfo(const sigset_t *set, siginfo_t *info)
{
    return our_signal(set, true) ? wrap_sigtimedwait(set, info, NULL) : real_sigwaitinfo(set, info);
}

TRANSPARENT_FRAME static int wrap_sigwait(const sigset_t *set, int *number)
{
    if (!our_signal(set, true))
        return real_sigwait(set, number);
    int saved_errno = errno;
    int taken;
    while ((taken = wrap_sigtimedwait(set, NULL, NULL)) < 0 && errno == EINTR)
        continue;
    int error = taken < 0 ? errno : 0;
    if (!error)
        *number = taken;
    errno = saved_errno;
    return error;
}

TRANSPARENT_FRAME static int wrap_signalfd(int descriptor, const sigset_t *set, int flags)
{
    /* A program that picks our signal out, as PostgreSQL does SIGURG, depends on getting it. */
    int ours = our_signal(set, true);
    if (!ours || sigismember(set, SIGURG) != 1 || sigismember(set, SIGSTKFLT) != 1)
        return real_signalfd(descriptor, set, flags);
    sigset_t others = *set;
    sigdelset(&others, ours);
    return real_signalfd(descriptor, &others, flags);
}

/* ---- Calls that wait under another mask ---- */

static const sigset_t *blocking_ours(const sigset_t *mask, sigset_t *copy)
{
    int ours = our_signal(mask, false);
    if (!ours)
        return mask;
    *copy = *mask;
    sigaddset(copy, ours);
    return copy;
}

TRANSPARENT_FRAME static int wrap_sigsuspend(const sigset_t *mask)
{
    sigset_t copy;
    return real_sigsuspend(blocking_ours(mask, &copy));
}

TRANSPARENT_FRAME static int wrap_ppoll(struct pollfd *polled, nfds_t count, const struct timespec *timeout,
                                        const sigset_t *mask)
{
    sigset_t copy;
    return real_ppoll(polled, count, timeout, blocking_ours(mask, &copy));
}

TRANSPARENT_FRAME static int wrap___ppoll_chk(struct pollfd *polled, nfds_t count, const struct timespec *timeout,
                                              const sigset_t *mask, size_t polled_size)
{
    sigset_t copy;
    return real___ppoll_chk(polled, count, timeout, blocking_ours(mask, &copy), polled_size);
}

TRANSPARENT_FRAME static int wrap_pselect(int limit, fd_set *readable, fd_set *writable, fd_set *exceptional,
                                          const struct timespec *timeout, const sigset_t *mask)
{
    sigset_t copy;
    return real_pselect(limit, readable, writable, exceptional, timeout, blocking_ours(mask, &copy));
}

TRANSPARENT_FRAME static int wrap_epoll_pwait(int epoll, struct epoll_event *events, int capacity, int timeout_ms,
                                              const sigset_t *mask)
{
    sigset_t copy;
    return real_epoll_pwait(epoll, events, capacity, timeout_ms, blocking_ours(mask, &copy));
}

TRANSPARENT_FRAME static int wrap_epoll_pwait2(int epoll, struct epoll_event *events, int capacity,
                                               const struct timespec *timeout, const sigset_t *mask)
{
    sigset_t copy;
    return real_epoll_pwait2(epoll, events, capacity, timeout, blocking_ours(mask, &copy));
}

void signal_guard_set(int number)
{
    static const struct interposer interposers[] = {
        OPTIONAL_INTERPOSER(sigtimedwait), OPTIONAL_INTERPOSER(sigwaitinfo), OPTIONAL_INTERPOSER(sigwait),
        OPTIONAL_INTERPOSER(signalfd),     OPTIONAL_INTERPOSER(sigsuspend),  OPTIONAL_INTERPOSER(ppoll),
        OPTIONAL_INTERPOSER(__ppoll_chk),  OPTIONAL_INTERPOSER(pselect),     OPTIONAL_INTERPOSER(epoll_pwait),
        OPTIONAL_INTERPOSER(epoll_pwait2),
    };
    /* Some wrappers use another's real function, so none acts until all are in. */
    if (interpose(interposers, ARRAY_LENGTH(interposers)) != PROF_OK)
        return;
    our_handler = number ? signal_handler_of(number) : SIG_ERR;
    guarded = number;
}
