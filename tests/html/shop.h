/* Small profiles with figures that the tests know. */
#pragma once
#include "model/profile.h"

#define MS UINT64_C(1000000)

/*
 * Adds to a stack of "name" or "name:line", outermost first and ended by NULL. The functions are all in `file`, and
 * start at line 1. Returns the innermost.
 */
uint32_t add_stack(prof_profile *profile, const char *file, const char *const *names, struct context context,
                   prof_metric metric, uint64_t value);
#define STACK(...) ((const char *const[]){__VA_ARGS__, NULL})

/* A server with threads, waiting, labels, recursion, calls, latencies and a heap. `parse` takes `parse_ms`. */
prof_profile *shop_profile(const char *file, uint64_t parse_ms);
