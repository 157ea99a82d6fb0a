/* What the readers refuse, so that a damaged or hostile file costs little. docs/pprof.md lists these for users. */
#pragma once
#include <stddef.h>
#include <stdint.h>

#define MAX_UNPACKED_SIZE ((size_t)512 << 20)
#define MAX_ENTRIES 20000000 /* in any one table */
#define MAX_EVENTS 50000000
#define MAX_COMMENTS 1000000
#define MAX_MERGED_BUCKETS 100000000 /* a histogram counts anew each time that a record adds to it */
#define MAX_LABELS 256               /* on one sample */
#define MAX_READ_DEPTH 65536

/*
 * Ids and compression let a few bytes stand for any number of frames. Those that a stack doesn't share with the one
 * before it may each become a node, so their number is held to what a file of that size can plausibly hold.
 */
static inline uint64_t max_new_frames(size_t file_size)
{
    uint64_t allowed = 10000000 + 16 * (uint64_t)file_size;
    return allowed < 100000000 ? allowed : 100000000;
}

/* Likewise for names, labels and comments, counted each time they are used. */
static inline uint64_t max_text_size(size_t file_size)
{
    return ((uint64_t)128 << 20) + 256 * (uint64_t)file_size;
}
