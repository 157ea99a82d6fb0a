/* What the heap's tests share. */
#pragma once
#include <stdlib.h>

#include "tests/support/sessions.h"
#include "tests/support/support.h"
#include "tests/support/work.h"

void add_lifetime_tests(TCase *tests);
void add_estimate_tests(TCase *tests);
void add_thread_tests(TCase *tests);
void add_peak_tests(TCase *tests);

#define EXACT .collect = PROF_COLLECT_HEAP, .heap_interval = 1

/* Allocates and frees. */
void churn(size_t count, size_t size);

/* Blocks of at least a pointer's size, each of which leads to the one before. `chain` may be NULL. */
void *extend(void *chain, size_t count, size_t size);
void release(void *chain);
