/* Running this program under callgrind, and reading what that has counted. */
#pragma once
#include "model/profile.h"

/* The library builds without valgrind's headers, and then refuses to count. */
#if __has_include(<valgrind/callgrind.h>)
#include <valgrind/callgrind.h>
#define HAS_CALLGRIND_HEADER 1
#else
#define HAS_CALLGRIND_HEADER 0
#define CALLGRIND_TOGGLE_COLLECT (void)0
#define CALLGRIND_DUMP_STATS (void)0
#endif

/* Counting is switched only in the functions that the loop's macros call. Their own instructions are left out. */
#define HARNESS_PREFIX "prof_bench_"

/*
 * Starts the program afresh under callgrind, and so returns only on failure. There, it gives the descriptor of the
 * file that the counts are dumped to. It must stay open until the exit.
 */
prof_status callgrind_enter(int *dumps);

/* The total of the last dump, or 0. It allocates nothing, so the heap stays as the benchmark left it. */
uint64_t callgrind_last_total(int dumps);

/* Adds each function's instructions to the profile, under its caller. `text` is changed. */
prof_status callgrind_parse(char *text, prof_profile *profile);
