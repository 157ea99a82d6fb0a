/*
 * Each tries the lock first, and only times the real call if it was busy. A condition wait takes its mutex back inside
 * libc, and so is never seen here.
 */
#include "collectors/locks/hooks.h"

#include <errno.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <threads.h>
#include <unistd.h>

#include "collectors/locks/waits.h"
#include "runtime/clock.h"

#define INLINED static inline __attribute__((always_inline))

/* In glibc's __kind, which static initialisers make part of its ABI. */
#define KIND_ROBUST 16

/* What a try gives when the real call should be made without timing it. */
#define NOT_TRIED (-1)

/* A robust mutex is only looked at: trying one that is beyond recovery leaves it locked, and the next call hangs. */
INLINED int try_mutex(pthread_mutex_t *mutex)
{
    if (__builtin_expect(!(mutex->__data.__kind & KIND_ROBUST), 1))
        return pthread_mutex_trylock(mutex);
    int owner = __atomic_load_n(&mutex->__data.__lock, __ATOMIC_RELAXED) & FUTEX_TID_MASK;
    return owner && owner != gettid() ? EBUSY : NOT_TRIED;
}

INLINED int try_c11_mutex(mtx_t *mutex)
{
    int result = mtx_trylock(mutex);
    return result == thrd_busy ? EBUSY : result;
}

/* As opposed to being refused. No pthread function gives the number that thrd_timedout has. */
INLINED bool has_waited(int result)
{
    return result == 0 || result == ETIMEDOUT || result == EOWNERDEAD || result == thrd_timedout;
}

/* libc may refuse a bad deadline even when the lock is free. */
INLINED bool is_valid(clockid_t clock, const struct timespec *deadline)
{
    return (clock == CLOCK_REALTIME || clock == CLOCK_MONOTONIC) && deadline && (uint64_t)deadline->tv_nsec < NS_PER_S;
}

INLINED bool is_recording(void)
{
    return atomic_load_explicit(&locks_rcu.target, memory_order_relaxed) != NULL;
}

#define DEFINE_HOOK(function, try, parameters, arguments, condition)                     \
    DECLARE_REAL(function);                                                              \
    TRANSPARENT_FRAME __attribute__((noinline)) static int wait_in_##function parameters \
    {                                                                                    \
        struct wait spare;                                                               \
        struct wait *wait = wait_begin(&spare);                                          \
        int result = real_##function arguments;                                          \
        if (wait)                                                                        \
            wait_end(wait, has_waited(result));                                          \
        return result;                                                                   \
    }                                                                                    \
    TRANSPARENT_FRAME static int wrap_##function parameters                              \
    {                                                                                    \
        int result = is_recording() && (condition) ? try(lock) : NOT_TRIED;              \
        if (result == NOT_TRIED)                                                         \
            return real_##function arguments;                                            \
        return result == EBUSY ? wait_in_##function arguments : result;                  \
    }

/* NOLINTBEGIN(bugprone-macro-parentheses): `type` declares a parameter */
#define DEFINE_HOOKS(type, try, untimed, timed, clocked)                                       \
    DEFINE_HOOK(untimed, try, (type * lock), (lock), true)                                     \
    DEFINE_HOOK(timed, try, (type * lock, const struct timespec *deadline), (lock, deadline),  \
                is_valid(CLOCK_REALTIME, deadline))                                            \
    DEFINE_HOOK(clocked, try, (type * lock, clockid_t clock, const struct timespec *deadline), \
                (lock, clock, deadline), is_valid(clock, deadline))
/* NOLINTEND(bugprone-macro-parentheses) */

DEFINE_HOOKS(pthread_mutex_t, try_mutex, pthread_mutex_lock, pthread_mutex_timedlock, pthread_mutex_clocklock)
DEFINE_HOOKS(pthread_rwlock_t, pthread_rwlock_tryrdlock, pthread_rwlock_rdlock, pthread_rwlock_timedrdlock,
             pthread_rwlock_clockrdlock)
DEFINE_HOOKS(pthread_rwlock_t, pthread_rwlock_trywrlock, pthread_rwlock_wrlock, pthread_rwlock_timedwrlock,
             pthread_rwlock_clockwrlock)
DEFINE_HOOK(mtx_lock, try_c11_mutex, (mtx_t * lock), (lock), true)
DEFINE_HOOK(mtx_timedlock, try_c11_mutex, (mtx_t * lock, const struct timespec *deadline), (lock, deadline),
            is_valid(CLOCK_REALTIME, deadline))

/* Rust's locks and C++20's atomic waits come this way. So do condition waits of their own, which look the same. */
static long (*real_syscall)(long number, ...);

TRANSPARENT_FRAME static long wrap_syscall(long number, long address, long operation, long third, long fourth,
                                           long fifth, long sixth)
{
    int command = (int)operation & FUTEX_CMD_MASK;
    if (number == SYS_futex && (command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET || command == FUTEX_LOCK_PI) &&
        is_recording())
        wait_on_bare_futex();
    return real_syscall(number, address, operation, third, fourth, fifth, sixth);
}

const struct interposer lock_hooks[] = {
    INTERPOSER(pthread_mutex_lock),    INTERPOSER(pthread_mutex_timedlock),    INTERPOSER(pthread_mutex_clocklock),
    INTERPOSER(pthread_rwlock_rdlock), INTERPOSER(pthread_rwlock_timedrdlock), INTERPOSER(pthread_rwlock_clockrdlock),
    INTERPOSER(pthread_rwlock_wrlock), INTERPOSER(pthread_rwlock_timedwrlock), INTERPOSER(pthread_rwlock_clockwrlock),
    OPTIONAL_INTERPOSER(mtx_lock),     OPTIONAL_INTERPOSER(mtx_timedlock),     OPTIONAL_INTERPOSER(syscall),
};
