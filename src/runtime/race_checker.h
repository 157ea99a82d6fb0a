/*
 * In a program built with ThreadSanitizer, our calls to libc are watched and our atomics are not, so it would report
 * races that don't exist. So it is told to ignore the controller's work, and a hot path while that fills a record which
 * an atomic will hand to other threads. The two calls nest.
 */
#pragma once
#include <stdbool.h>

#ifndef __has_feature
#define __has_feature(name) 0
#endif

#if defined(__SANITIZE_THREAD__) || __has_feature(thread_sanitizer)
#define RACE_CHECKER_SEES_OUR_ATOMICS 1
#else
#define RACE_CHECKER_SEES_OUR_ATOMICS 0
#endif

__attribute__((weak, visibility("default"))) void __tsan_ignore_thread_begin(void);
__attribute__((weak, visibility("default"))) void __tsan_ignore_thread_end(void);

static inline bool race_checker_is_present(void)
{
    return __tsan_ignore_thread_begin && __tsan_ignore_thread_end;
}

static inline void race_checker_look_away(void)
{
    if (!RACE_CHECKER_SEES_OUR_ATOMICS && race_checker_is_present())
        __tsan_ignore_thread_begin();
}

static inline void race_checker_look_back(void)
{
    if (!RACE_CHECKER_SEES_OUR_ATOMICS && race_checker_is_present())
        __tsan_ignore_thread_end();
}

/* For a race that is meant, which is hidden even where the library is instrumented. Say beside it why it is harmless.
 */
#define RACING(statement)                 \
    do {                                  \
        if (race_checker_is_present())    \
            __tsan_ignore_thread_begin(); \
        statement;                        \
        if (race_checker_is_present())    \
            __tsan_ignore_thread_end();   \
    } while (0)
