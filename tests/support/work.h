/* Work for tests to profile, and the clocks by which it measures itself. */
#pragma once
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The function keeps its name and its frame at any optimisation level. */
#ifdef __clang__
#define KEPT __attribute__((noinline, disable_tail_calls))
#else
#define KEPT __attribute__((noipa, optimize("no-optimize-sibling-calls")))
#endif

#ifndef __has_feature
#define __has_feature(name) 0
#endif
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__) || __has_feature(address_sanitizer) || \
    __has_feature(thread_sanitizer)
#define IS_SANITIZED 1
#else
#define IS_SANITIZED 0
#endif

uint64_t thread_cpu_ns(void);
uint64_t wall_ns(void);

/* Computes in the calling function itself, with no call. */
#define COMPUTE_STEPS(count)                                 \
    do {                                                     \
        uint64_t mixed_ = 1;                                 \
        for (uint64_t left_ = (count); left_ > 0; left_--) { \
            mixed_ = mixed_ * 2862933555777941757u + 3;      \
            __asm__ volatile("" : "+r"(mixed_));             \
        }                                                    \
    } while (0)

/* The same, for about this long. Compare a profile with the time measured, never with the time asked for. */
#define COMPUTE_US(us) COMPUTE_STEPS(steps_per_ms *(uint64_t)(us) / 1000)
extern uint64_t steps_per_ms;

/* The CPU time that a statement takes. */
#define CPU_NS_OF(statement)               \
    __extension__({                        \
        uint64_t began_ = thread_cpu_ns(); \
        statement;                         \
        thread_cpu_ns() - began_;          \
    })

#ifdef __cplusplus
}
#endif
