/* A profile's events, with their times. The tables are in profile.h, and docs/timeline.md explains them to users. */
#pragma once
#include "model/profile.h"

/* The name of a zone, pass or counter has an empty key. */
uint32_t profile_event_name(prof_profile *profile, struct label name);

/* In any order. Readers of the events rely on a timeline_sort afterwards. */
void profile_add_event(prof_profile *profile, struct timeline_event event);

/* By start, and of those that start together the longest first, so that a span comes before those inside it. */
void timeline_sort(prof_profile *profile);

/*
 * Keeps the `most_slow` longest slow blocks, whatever happened during the longest, `most_events` events during the next
 * longest, and of the other events the newest `most_events`. What it drops becomes a gap.
 */
prof_status timeline_trim(prof_profile *profile, size_t most_events, size_t most_slow);

/*
 * A scope around a whole run is not a slow block, if there are blocks inside it to look at. It becomes one again if
 * the scope runs a second time.
 */
void timeline_judge_first_pass(prof_profile *profile);

/* The durations of all blocks of its kind, or NULL. */
const struct durations *timeline_durations_of(const prof_profile *profile, const struct timeline_event *block);

/* Whether its subject is a node. Otherwise it is a name, or for a gap nothing. */
static inline bool event_has_stack(const struct timeline_event *event)
{
    return event->kind == TIMELINE_SAMPLE || event->kind == TIMELINE_LOCK_WAIT || event->kind == TIMELINE_CALL;
}

static inline bool event_is_block(const struct timeline_event *event)
{
    return event->kind >= TIMELINE_PASS;
}

/* Its events were made fewer, and not dropped: see model/thinning.h. */
static inline bool gap_is_thinned(const struct timeline_event *event)
{
    return event->kind == TIMELINE_GAP && event->detail;
}

static inline uint64_t event_end(const struct timeline_event *event)
{
    return event->start_ns + (event->kind == TIMELINE_SAMPLE || event->kind == TIMELINE_COUNTER ? 0 : event->value);
}

/* The index of the first event that starts at this time or later. */
size_t timeline_find(const struct timeline_event *events, size_t count, uint64_t ns);

/* From the profile's start to the end of its last event, in Unix nanoseconds. */
struct time_range {
    uint64_t from_ns, to_ns;
};
struct time_range timeline_extent(const prof_profile *profile);

/* How much of the range lies in gaps that were not merely thinned. */
uint64_t timeline_missing_ns(const prof_profile *profile, struct time_range range);

/* For each context, the first that has the same thread. The caller frees it. NULL if memory runs out. */
uint32_t *timeline_threads(const prof_profile *profile);

/* Appends "frame", "route=/home" or "parse". */
struct buffer;
void event_append_name(struct buffer *out, const prof_profile *profile, const struct timeline_event *event);
