/* Profiles for tests, built without running anything. Link with sample_dep. Each aborts if it can't build. */
#pragma once
#include "model/profile.h"

/*
 * The same profile for the same seed: `stack_count` stacks with recursion, inlined frames, namesakes and odd names,
 * in several threads, running and waiting, with labels, every metric, durations, notes and a full heading.
 */
prof_profile *sample_profile(uint64_t seed, size_t stack_count);

/*
 * A timeline of 100 frames that take 3 ms, beside a thread that saves all the time. Four are slow: numbers 11 and 31
 * rebuild for 60 and 50 ms, 51 waits 40 ms for a lock, and 71 updates for 30 ms longer.
 */
#define SAMPLE_START_NS UINT64_C(1767268800000000000) /* 2026-01-01 12:00 UTC */
prof_profile *sample_frames(void);

/* The node for "main;json.c:parse:12;next": each frame is `name`, `file:name` or `file:name:line`. */
uint32_t sample_node(prof_profile *profile, const char *stack);

/* Adds to that node's own cost, declaring the metric if need be. */
void sample_add(prof_profile *profile, const char *stack, prof_metric metric, uint64_t value);
void sample_add_in(prof_profile *profile, struct context context, const char *stack, prof_metric metric,
                   uint64_t value);

/* The next of a seeded sequence, below `limit`. */
uint32_t sample_random(uint64_t *state, uint32_t limit);
