/* A benchmark program, run for its results. */
#pragma once
#include "cli/compare/results.h"

/* By content: ELF, or a script. */
bool is_program(const char *path);

/*
 * Adds what the program measured to `results`. `flags` is `size` bytes of words that each end with a zero byte. What
 * it prints is dropped, unless it gives no results: the error then holds the end of its standard error.
 */
prof_status program_run(const char *path, const char *flags, size_t size, struct results *results);
