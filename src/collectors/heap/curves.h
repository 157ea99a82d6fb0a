/*
 * The live heap and the resident size on the timeline. Hooks keep the heap's highest, lowest and latest level, and a
 * thread of ours writes those down at short intervals. So the number of events does not grow with the rate of
 * allocation, and no spike is lost.
 */
#pragma once
#include "collectors/timeline.h"

/* A level is a weight. */
struct curve_point {
    _Atomic int64_t level;
    _Atomic uint64_t ticks;
};

struct heap_levels {
    struct curve_point latest, highest, lowest;
};

struct heap_curves;

static inline void heap_levels_change(struct heap_levels *levels, int64_t change)
{
    uint64_t ticks = ticks_now();
    int64_t level = atomic_fetch_add(&levels->latest.level, change) + change;
    atomic_store_explicit(&levels->latest.ticks, ticks, memory_order_relaxed);
    struct curve_point *extreme = change > 0 ? &levels->highest : &levels->lowest;
    for (int64_t known = extreme->level; change > 0 ? level > known : level < known;) {
        if (atomic_compare_exchange_strong(&extreme->level, &known, level)) {
            atomic_store_explicit(&extreme->ticks, ticks, memory_order_relaxed);
            break;
        }
    }
}

/* The rest is for the controller. It opens them paused; NULL if memory runs out. `levels` must outlast them. */
struct heap_curves *curves_open(struct timeline_recording *timeline, struct heap_levels *levels);
void curves_resume(struct heap_curves *curves);
void curves_pause(struct heap_curves *curves);
void curves_send(struct heap_curves *curves, struct raw_sink *sink, bool reset);

/* Accepts NULL. */
void curves_close(struct heap_curves *curves);
