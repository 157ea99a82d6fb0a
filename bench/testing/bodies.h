/* The work that libprof and Google Benchmark both time. */
#pragma once
#include <stdint.h>

/*
 * A chain of multiplications, each waiting for the last: about 2 ns a step. It is inline, since what a call costs
 * differs from one program to the next by more than the two tools may.
 */
static inline uint64_t chain(uint64_t value, uint64_t steps)
{
    for (; steps > 0; steps--) {
        value *= value;
        __asm__ volatile("" : "+r"(value));
        value *= value;
        __asm__ volatile("" : "+r"(value));
    }
    return value;
}

/* For bodies from about 2 ns to about 10 ms. */
#define STEPS 1, 50, 2500, 100000, 5000000
