/*
 * Measures segments, the stretches of the program's own work between two hooks. Signal-safe.
 *
 * A fenced reading of the counter at each end, less what that costs by itself, gives a segment's true length, but is
 * slow. One bare reading a hook is quick, but overlaps with the work around it, so that no constant corrects it. It
 * is good enough to tell a short segment from a long one, though. So segments are taken in blocks, each at one pace:
 *
 *   exact  fenced, while hooks are few and far between;
 *   rough  bare, while they are dense: long segments are measured, and short ones are counted;
 *   probe  fenced, in place of a rough block, at random: a node's short segments here stand for its rough ones.
 */
#pragma once
#include "collectors/ticks.h"
#include "collectors/tracer/event.h"
#include "collectors/tracer/trace.h"

#define LEAST_ODDS 4

/* Gets ready for an epoch, on the thread itself. */
void stopwatch_start(struct trace *trace, uint64_t now);

/* The open segment, up to `now`, if the thread's CPU clock reads `cpu_ns`. Any thread may ask. */
struct segment stopwatch_split(const struct stopwatch *watch, uint64_t now, uint64_t cpu_ns);

/* A thread's time since the epoch began. `counted` is NULL if the baseline does not have it. */
struct segment segment_since_baseline(const struct trace_buffer *buffer, const struct baseline_entry *counted,
                                      uint64_t now, uint64_t cpu_ns);

/* Ends the open segment. Signal handlers that were timed apart are left out of it. */
struct segment stopwatch_lap(struct trace *trace, uint64_t now);

/* Gives the segment that just ended to a node, and sets the pace of the next. */
void stopwatch_charge(struct trace *trace, struct trace_node *node, struct segment segment, bool may_be_rough);

/* The hook took so long that the thread may have lost the CPU in it. */
void stopwatch_recover(struct trace *trace);

/* The last thing that a slow hook does. */
static inline void stopwatch_open_segment(struct trace *trace)
{
    struct stopwatch *watch = &trace->watch;
    watch->last = ticks_fenced();
    if (UNLIKELY(watch->last - watch->hook_began > watch->gap_limit))
        stopwatch_recover(trace);
    else
        watch->overhead_fine += (int64_t)(watch->last - watch->hook_began) << FINE_BITS;
}

static inline bool stopwatch_is_rough(const struct stopwatch *watch)
{
    return watch->pace == PACE_ROUGH && watch->calibration.due == 0 && ticks_come_from_counter();
}

/* All that a quick hook does about time. False, with nothing changed, if the segment needs a slow hook. */
static inline bool stopwatch_lap_roughly(struct stopwatch *watch, struct trace_node *node, bool has_latency)
{
    uint64_t now = cpu_counter();
    uint64_t ticks = now - watch->last;
    if (UNLIKELY(ticks > watch->rough_limit || watch->countdown == 1))
        return false;
    watch->countdown--;
    watch->last = now;
    node->rough_count++;
    node->rough_ticks += ticks;
    if (has_latency)
        watch->program_fine += (int64_t)(ticks << FINE_BITS) - node->rough_cost_fine;
    return true;
}

/* What a segment adds to the latency of the calls that are open. */
static inline int64_t stopwatch_program_fine(const struct stopwatch *watch, struct segment segment, prof_clock clock)
{
    uint64_t ticks = segment.ticks + (clock == PROF_CLOCK_WALL ? segment.waiting_ticks : 0);
    return ((int64_t)ticks << FINE_BITS) - watch->hook_fine;
}

static inline void node_add_segment(struct trace_node *node, struct segment segment)
{
    node->exact_fine += (int64_t)segment.ticks << FINE_BITS;
    node->waiting_ticks += segment.waiting_ticks;
}

static inline uint64_t own_cpu_ns(void)
{
    return clock_ns(CLOCK_THREAD_CPUTIME_ID);
}
