/*
 * Each tries the lock first, and only times the real call if it was busy. A condition wait takes its mutex back inside
 * libc, and so is never seen waiting here. It is seen to release the mutex.
 */
#include "collectors/locks/hooks.h"

#include <errno.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sys/single_threaded.h>
#include <sys/syscall.h>
#include <threads.h>
#include <unistd.h>

#include "collectors/locks/contention.h"
#include "collectors/locks/plain_mutex.h"
#include "collectors/locks/waits.h"
#include "runtime/clock.h"

#define INLINED static inline __attribute__((always_inline))

/* In glibc's __kind, which static initialisers make part of its ABI. */
#define KIND_TYPE_MASK 3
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

/* No pthread function gives the number that thrd_timedout has. */
INLINED enum wait_outcome outcome_of(int result)
{
    if (result == 0 || result == EOWNERDEAD)
        return WAIT_GOT_LOCK;
    return result == ETIMEDOUT || result == thrd_timedout ? WAIT_TIMED_OUT : WAIT_REFUSED;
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
        struct wait *wait = wait_begin(&spare, lock);                                    \
        int result = real_##function arguments;                                          \
        if (wait)                                                                        \
            wait_end(wait, outcome_of(result));                                          \
        return result;                                                                   \
    }                                                                                    \
    TRANSPARENT_FRAME __attribute__((noinline)) static int wrap_##function parameters    \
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

atomic_bool plain_mutex_is_known;
HOT_TLS int plain_mutex_owner;

TRANSPARENT_FRAME __attribute__((noinline)) static int lock_and_learn_owner(pthread_mutex_t *lock)
{
    int result = wrap_pthread_mutex_lock(lock);
    if (result == 0 && is_plain_mutex(lock))
        plain_mutex_owner = lock->__data.__owner;
    return result;
}

/* The commonest call of all. In a process with one thread, nobody can take a free mutex first. */
TRANSPARENT_FRAME static int lock_mutex(pthread_mutex_t *lock)
{
    if (!is_recording())
        return real_pthread_mutex_lock(lock);
    if (__builtin_expect(!is_plain_mutex(lock), 0))
        return wrap_pthread_mutex_lock(lock);
    if (__builtin_expect(__libc_single_threaded, 0) && lock->__data.__lock == 0)
        return real_pthread_mutex_lock(lock);
    int owner = plain_mutex_owner;
    if (__builtin_expect(!owner, 0))
        return plain_mutex_is_known ? lock_and_learn_owner(lock) : wrap_pthread_mutex_lock(lock);
    return plain_mutex_take(lock, owner) ? 0 : wait_in_pthread_mutex_lock(lock);
}

DEFINE_HOOK(mtx_lock, try_c11_mutex, (mtx_t * lock), (lock), true)
DEFINE_HOOK(mtx_timedlock, try_c11_mutex, (mtx_t * lock, const struct timespec *deadline), (lock, deadline),
            is_valid(CLOCK_REALTIME, deadline))

/* ---- Releasing ---- */

/* A recursive mutex may stay locked. A C11 mutex is a pthread one. */
INLINED bool lets_go(const void *lock)
{
    const pthread_mutex_t *mutex = lock;
    return (mutex->__data.__kind & KIND_TYPE_MASK) != PTHREAD_MUTEX_RECURSIVE || mutex->__data.__count <= 1;
}

#define DEFINE_RELEASER(function, parameters, arguments, condition)                                  \
    DECLARE_REAL(function);                                                                          \
    TRANSPARENT_FRAME __attribute__((noinline)) static int release_in_##function parameters          \
    {                                                                                                \
        if (condition)                                                                               \
            contention_release(lock);                                                                \
        return real_##function arguments;                                                            \
    }                                                                                                \
    TRANSPARENT_FRAME static int wrap_##function parameters                                          \
    {                                                                                                \
        return may_be_contended(lock) ? release_in_##function arguments : real_##function arguments; \
    }

DEFINE_RELEASER(pthread_mutex_unlock, (pthread_mutex_t * lock), (lock), lets_go(lock))
DEFINE_RELEASER(pthread_rwlock_unlock, (pthread_rwlock_t * lock), (lock), true)
DEFINE_RELEASER(mtx_unlock, (mtx_t * lock), (lock), lets_go(lock))
DEFINE_RELEASER(pthread_cond_wait, (pthread_cond_t * event, pthread_mutex_t *lock), (event, lock), lets_go(lock))
DEFINE_RELEASER(pthread_cond_timedwait,
                (pthread_cond_t * event, pthread_mutex_t *lock, const struct timespec *deadline),
                (event, lock, deadline), lets_go(lock))
DEFINE_RELEASER(pthread_cond_clockwait,
                (pthread_cond_t * event, pthread_mutex_t *lock, clockid_t clock, const struct timespec *deadline),
                (event, lock, clock, deadline), lets_go(lock))
DEFINE_RELEASER(cnd_wait, (cnd_t * event, mtx_t *lock), (event, lock), lets_go(lock))
DEFINE_RELEASER(cnd_timedwait, (cnd_t * event, mtx_t *lock, const struct timespec *deadline), (event, lock, deadline),
                lets_go(lock))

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
    INTERPOSER(pthread_mutex_unlock),
    INTERPOSER(pthread_rwlock_unlock),
    OPTIONAL_INTERPOSER(mtx_unlock),
    INTERPOSER(pthread_cond_wait),
    INTERPOSER(pthread_cond_timedwait),
    INTERPOSER(pthread_cond_clockwait),
    OPTIONAL_INTERPOSER(cnd_wait),
    OPTIONAL_INTERPOSER(cnd_timedwait),
    {"pthread_mutex_lock", (void *)lock_mutex, (void **)&real_pthread_mutex_lock, false},
    INTERPOSER(pthread_mutex_timedlock),
    INTERPOSER(pthread_mutex_clocklock),
    INTERPOSER(pthread_rwlock_rdlock),
    INTERPOSER(pthread_rwlock_timedrdlock),
    INTERPOSER(pthread_rwlock_clockrdlock),
    INTERPOSER(pthread_rwlock_wrlock),
    INTERPOSER(pthread_rwlock_timedwrlock),
    INTERPOSER(pthread_rwlock_clockwrlock),
    OPTIONAL_INTERPOSER(mtx_lock),
    OPTIONAL_INTERPOSER(mtx_timedlock),
    OPTIONAL_INTERPOSER(syscall),
};
