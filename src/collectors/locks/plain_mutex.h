/*
 * Takes a free mutex of the default kind as glibc does. Going through pthread_mutex_trylock would make a lock and
 * unlock a third slower. What a locked mutex looks like is part of glibc's ABI, since processes share mutexes; and this
 * is only used once glibc has been seen to do the same.
 */
#pragma once
#include <pthread.h>

#include "runtime/thread.h"

/* In glibc's __kind. PTHREAD_MUTEX_NORMAL sets it. */
#define KIND_NO_ELISION 512

extern __attribute__((visibility("hidden"))) atomic_bool plain_mutex_is_known;

/* What glibc writes to a mutex that this thread has locked; 0 until that has been seen, if it is known at all. */
extern HOT_TLS int plain_mutex_owner;

static inline __attribute__((always_inline)) bool is_plain_mutex(const pthread_mutex_t *mutex)
{
    return (__atomic_load_n(&mutex->__data.__kind, __ATOMIC_RELAXED) & ~KIND_NO_ELISION) == 0;
}

/* False if it is locked. */
static inline __attribute__((always_inline)) bool plain_mutex_take(pthread_mutex_t *mutex, int owner)
{
    if (!__atomic_compare_exchange_n(&mutex->__data.__lock, &(int){0}, 1, false, __ATOMIC_ACQUIRE, __ATOMIC_RELAXED))
        return false;
    mutex->__data.__owner = owner;
    mutex->__data.__nusers++;
    return true;
}

/* Before the hooks are first installed. Not if a race checker or another wrapper is in glibc's place. */
void plain_mutex_check(void);
