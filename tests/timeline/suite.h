/* What the timeline's tests share. */
#pragma once
#include "model/timeline.h"
#include "runtime/clock.h"
#include "tests/support/sessions.h"
#include "tests/support/support.h"
#include "tests/support/work.h"

void add_ring_tests(Suite *suite);
void add_zone_tests(Suite *suite);
void add_event_tests(Suite *suite);
void add_slow_tests(Suite *suite);

#define FOR_EACH_EVENT(name, profile)                                      \
    for (const struct timeline_event *(name) = (profile)->timeline.events; \
         (name) && (name) < (profile)->timeline.events + (profile)->timeline.event_count; (name)++)

/* A zone's or pass's name, or a label's value. */
bool is_named(const prof_profile *profile, const struct timeline_event *event, const char *name);
uint64_t events_named(const prof_profile *profile, const char *name);

/* NULL if there is none. */
const struct durations *durations_named(const prof_profile *profile, const char *name);
uint64_t blocks_named(const prof_profile *profile, const char *name);

bool stack_has(const prof_profile *profile, uint32_t node, const char *function);

/* Ends `count` zones called "quick". */
void run_quick_zones(uint64_t count);
