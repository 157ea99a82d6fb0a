/* The work that libprof and Google Benchmark both time. It is compiled once, so both run the very same code. */
#pragma once
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A chain of multiplications, each waiting for the last: about 2 ns a step. */
uint64_t chain(uint64_t value, uint64_t steps);

#ifdef __cplusplus
}
#endif

/* For bodies from about 2 ns to about 10 ms. */
#define STEPS 1, 50, 2500, 100000, 5000000
