/*
 * A session's timeline, which collectors write to without knowing of each other. Each writes events to the ring while
 * it records, under a source number of its own, and gives them their stacks and names in its snapshot.
 *
 * A span is written when it ends. A block that `slow` watches also goes through open_blocks.h and ring_keep_slow.
 */
#pragma once
#include "collectors/open_blocks.h"
#include "collectors/ticks.h"
#include "runtime/event_ring.h"

struct read_event {
    struct ring_event event;
    uint64_t detail; /* of a slow block, its number */
};

struct read_events {
    struct read_event *items;
    size_t count, capacity;
};

struct timeline_recording {
    struct event_ring ring;
    uint64_t slow_ticks;   /* UINT64_MAX if no block is watched */
    bool has_stuck_writer; /* set this if a drain fails, and the timeline is never freed */

    /* The rest is timeline.c's own. */
    uint64_t slow_ns;
    uint64_t began_ticks, began_unix_ns; /* of the period */

    /* During a snapshot. */
    struct read_events events, slow_blocks;
    uint64_t dropped_until;
    uint64_t snapshot_ticks, snapshot_unix_ns;
    double ns_per_tick;
    bool resets, lacked_memory;
};

/* ---- For collectors. Not for hooks. ---- */

/*
 * A collector takes a new one with each table that its subjects point into, so that none is resolved too late.
 * 0 if `timeline` is NULL.
 */
uint32_t timeline_new_source(const struct timeline_recording *timeline);

/* Gives `event` its node or name, and perhaps its lock_holder. The rest is filled in. False leaves it out. */
typedef bool event_resolver(void *argument, struct raw_sink *sink, uint64_t subject, uint64_t detail,
                            struct raw_event *event);

/* In a collector's snapshot. If that resets, nobody may still be writing under a source that is being retired. */
void timeline_send(struct timeline_recording *timeline, struct raw_sink *sink, uint32_t source, event_resolver *resolve,
                   void *argument);

/*
 * Before samples are sent. A slow block's length is known exactly, but until it was overdue its samples were few, and
 * the first may stand for time before it. So that one is cut, and if they then add up to within `error_ns` of the
 * block's length, they are scaled to it.
 */
void timeline_fit_samples(struct timeline_recording *timeline, uint64_t error_ns);

/* In a snapshot, for an event that a collector sends by itself. */
uint64_t timeline_unix_ns(const struct timeline_recording *timeline, uint64_t ticks);
struct raw_event timeline_convert(const struct timeline_recording *timeline, const struct ring_event *event);

/* ---- For the recorder ---- */

/* NULL if there is no memory. `slow_ns` may be 0. */
struct timeline_recording *timeline_open(size_t memory, uint64_t slow_ns);

/* The recording begins now, which may be some milliseconds after it was opened. Returns the Unix time. */
uint64_t timeline_begin(struct timeline_recording *timeline);

/* Around the collectors' snapshots. The first copies the events, since the ring may turn while names are looked up. */
void timeline_begin_snapshot(struct timeline_recording *timeline, bool reset);
void timeline_end_snapshot(struct timeline_recording *timeline, struct raw_sink *sink);

/* Accepts NULL. */
void timeline_close(struct timeline_recording *timeline);

/* In its place, in a forked child: see `abandon` in collector.h. */
void timeline_abandon(struct timeline_recording *timeline);
