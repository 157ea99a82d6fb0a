/*
 * A library that stands before the C library, and makes its calls fail: those of libelf, libdw and zlib too, and the C
 * library's own allocations. It replaces malloc, so it can't be used with a sanitizer.
 */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum fault_kind {
    FAULT_MEMORY = 1,
    FAULT_FILES = 2,
    FAULT_SYSTEM = 4, /* threads, timers, perf events and the like */
    FAULT_ANY = 7,
};

/* A write that fails puts this in the file first. */
#define TORN_WRITE "<torn write>"

#define FAULT_FRAMES 12

struct fault_plan {
    unsigned kinds;

    /* Which call fails: the one with this number, from 0, or none with -1; or else the first that `is_wanted` picks by
     * its stack. */
    long number;
    bool (*is_wanted)(void *const frames[FAULT_FRAMES]);
    bool persists; /* every later call of its kind fails too */

    size_t heap_room; /* if set, so does each allocation that would grow the heap by more than this in all */

    /* Out. The plan may be in shared memory, so that these outlast a crash. */
    const char *_Atomic failed_call; /* NULL if none did */
    void *frames[FAULT_FRAMES];
};

/* NULL ends the faults. */
void faults_follow(struct fault_plan *next);

/* Blocks and mappings that were made under a plan, and that nothing but the caller's stack points to. */
struct leaks {
    size_t count;
    size_t first_size;
    void *first_caller;
};
struct leaks faults_find_leaks(void);
