/*
 * What each stack held when the heap was highest, at a constant cost for each block and without a lock.
 *
 * Nothing is copied at a new peak. A stack saves its level just before its first change after one, and a stack that has
 * not changed since still has that level. The height of the peak only rises, so it also tells the peaks apart. It is
 * taken by the free that ends a rise: a heap that only grows does no more than note the time.
 *
 * Levels are weights, and count from the start of a period, so they may be negative. A block that another thread is
 * allocating or freeing at the very moment of the peak may be counted in it.
 */
#pragma once
#include "runtime/clock.h"

struct peak {
    _Atomic int64_t level;
    _Atomic int64_t height; /* at least any level from which the heap has come down */
    _Atomic uint64_t unix_ns;
};

/* One stack's part. Start from zeros. */
struct peak_share {
    _Atomic int64_t own_level; /* the changes by the one thread that the stack is of, which need no atomic addition */
    _Atomic int64_t other_level;
    _Atomic int64_t saved_level;
    _Atomic int64_t saved_height; /* of the peak that saved_level is for */
};

static inline int64_t peak_share_level(const struct peak_share *share)
{
    return share->own_level + share->other_level;
}

static inline void peak_change_share(const struct peak *peak, struct peak_share *share, int64_t change, bool is_own)
{
    int64_t height = peak->height, saved_height = share->saved_height;
    while (saved_height < height) {
        int64_t level = peak_share_level(share);
        if (atomic_compare_exchange_strong(&share->saved_height, &saved_height, height)) {
            atomic_store_explicit(&share->saved_level, level, memory_order_relaxed);
            break;
        }
    }
    if (is_own)
        atomic_store_explicit(&share->own_level, share->own_level + change, memory_order_release);
    else
        share->other_level += change;
}

static inline void peak_raise(struct peak *peak, int64_t level)
{
    for (int64_t height = peak->height; height < level;)
        if (atomic_compare_exchange_strong(&peak->height, &height, level))
            break;
}

static inline void peak_add(struct peak *peak, struct peak_share *share, int64_t weight, bool is_own)
{
    peak_change_share(peak, share, weight, is_own);
    if (atomic_fetch_add(&peak->level, weight) + weight > peak->height)
        atomic_store_explicit(&peak->unix_ns, clock_ns(CLOCK_REALTIME), memory_order_relaxed);
}

static inline void peak_remove(struct peak *peak, struct peak_share *share, int64_t weight, bool is_own)
{
    int64_t level = peak->level;
    do
        peak_raise(peak, level);
    while (!atomic_compare_exchange_strong(&peak->level, &level, level - weight));
    peak_change_share(peak, share, -weight, is_own);
}

/* Raise the peak to its present level first. */
static inline int64_t peak_level_of(const struct peak *peak, const struct peak_share *share)
{
    int64_t level = peak_share_level(share);
    return share->saved_height < peak->height ? level : share->saved_level;
}
