/*
 * Knowing a stack again without walking it. A walk by simple rules depends only on where it starts and on the words
 * that it reads. A trail keeps those, so if they are all as they were, the walk would give the same frames. Each step
 * of a walk waits for the one before, whereas these words are compared all at once. Signal-safe.
 */
#pragma once
#include <stddef.h>

#include "runtime/code.h"

#define TRAIL_WORDS 80

struct trail {
    uintptr_t sp; /* 0 if it holds none */
    uintptr_t fp; /* if `uses_fp` */
    uint16_t count;
    bool uses_fp;
    uint32_t reach; /* the highest offset */
    void *result;   /* the user's own, such as what it made of the frames */
    struct trail_word {
        uintptr_t value;
        uint32_t offset; /* from `sp` */
    } __attribute__((packed, aligned(4))) words[TRAIL_WORDS];
};

/*
 * Returns 0 if the caller's stack is the trail's. Otherwise it is unwind_here, and the trail becomes that stack's, or
 * empty if that is not simple. One user at a time; start from zeros.
 */
size_t unwind_here_by_trail(struct trail *trail, code_id *frames, size_t capacity);
