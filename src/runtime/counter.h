/* The processor's counter: the cheapest clock that there is. collectors/ticks.h says when it can be trusted. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#if defined(__x86_64__)
#include <cpuid.h>

#define CPU_CLOCKSOURCE "tsc" /* the kernel's name for the counter */

/* Overlaps with the instructions around it. */
static inline uint64_t cpu_counter(void)
{
    return __builtin_ia32_rdtsc();
}

/* What came before finishes first, and what follows waits. */
static inline void cpu_fence(void)
{
    __asm__ volatile("lfence" ::: "memory");
}

static inline bool cpu_counter_is_invariant(void)
{
    unsigned eax, ebx, ecx, edx;
    return __get_cpuid(0x80000007, &eax, &ebx, &ecx, &edx) && (edx & 1u << 8);
}

#elif defined(__aarch64__)

#define CPU_CLOCKSOURCE "arch_sys_counter"

static inline uint64_t cpu_counter(void)
{
    uint64_t ticks;
    __asm__ volatile("mrs %0, cntvct_el0" : "=r"(ticks));
    return ticks;
}

static inline void cpu_fence(void)
{
    __asm__ volatile("isb" ::: "memory");
}

/* The architecture demands it. */
static inline bool cpu_counter_is_invariant(void)
{
    return true;
}

#else
#error "libprof runs on x86-64 and aarch64"
#endif
