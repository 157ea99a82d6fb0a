#include "model/thinning.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "model/table.h"

/* At level n the resolution is 2^n ns, and at level 0 nothing is thinned. */
#define LEVEL_BITS 6
#define LEVELS (1u << LEVEL_BITS)
#define ALWAYS (LEVELS - 1)
#define READINGS_PER_INTERVAL 3

struct grade {
    uint8_t level; /* the highest at which the event stays */
    bool is_during_slow;
};

/* The samples of one thread in one state, or the readings of one counter. */
struct series {
    uint64_t next_ns;
    bool has_next;
    const struct timeline_event *drawn, *lowest, *highest; /* in the current interval */
    uint64_t weight;
};

struct thinner {
    const prof_profile *profile;
    struct grade *grades;
    uint32_t *threads;
    struct table counters;
    struct series *series;
    size_t counts[EVENT_SORTS][2][LEVELS]; /* of the events that stay at each level */
    unsigned levels[EVENT_SORTS][2];
    uint64_t random;
};

static enum event_sort sort_of(const struct timeline_event *event)
{
    return event->kind == TIMELINE_SAMPLE      ? SORT_SAMPLES
           : event->kind == TIMELINE_COUNTER   ? SORT_READINGS
           : event->kind == TIMELINE_LOCK_WAIT ? SORT_LOCK_WAITS
                                               : SORT_SPANS;
}

static uint8_t highest_bit(uint64_t value)
{
    return (uint8_t)(63 - __builtin_clzll(value | 1));
}

/* False if memory runs out, which can happen only the first time that a counter is seen. */
static bool number_counter(struct thinner *thinner, const struct timeline_event *event, uint32_t *number)
{
    const uint32_t key[] = {event->subject, thinner->profile->contexts[event->context].process};
    return table_intern(&thinner->counters, key, number);
}

static struct series *series_of(struct thinner *thinner, size_t index)
{
    const prof_profile *profile = thinner->profile;
    const struct timeline_event *event = &profile->timeline.events[index];
    size_t number = (size_t)thinner->threads[event->context] * STATE_COUNT + profile->contexts[event->context].state;
    uint32_t counter = 0;
    if (event->kind == TIMELINE_COUNTER && number_counter(thinner, event, &counter))
        number = profile->context_count * STATE_COUNT + counter;
    return &thinner->series[2 * number + thinner->grades[index].is_during_slow];
}

static bool make_series(struct thinner *thinner)
{
    const struct timeline *timeline = &thinner->profile->timeline;
    uint32_t number;
    for (size_t i = 0; i < timeline->event_count; i++)
        if (timeline->events[i].kind == TIMELINE_COUNTER && !number_counter(thinner, &timeline->events[i], &number))
            return false;
    size_t count = thinner->profile->context_count * STATE_COUNT + thinner->counters.count;
    thinner->series = calloc(2 * count, sizeof *thinner->series);
    return thinner->series != NULL;
}

static void mark_slow(struct thinner *thinner, uint64_t least_ns)
{
    const struct timeline *timeline = &thinner->profile->timeline;
    uint64_t until = 0;
    for (size_t i = 0; i < timeline->event_count; i++) {
        const struct timeline_event *event = &timeline->events[i];
        bool is_kept = event->is_slow && event->value >= least_ns;
        until = is_kept && event_end(event) > until ? event_end(event) : until;
        thinner->grades[i] = (struct grade){is_kept ? ALWAYS : 0, event->start_ns < until};
    }
}

/* The last of a series in an interval stays, so it lasts until it shares an interval with the next. */
static void grade_events(struct thinner *thinner)
{
    const struct timeline *timeline = &thinner->profile->timeline;
    for (size_t i = timeline->event_count; i-- > 0;) {
        const struct timeline_event *event = &timeline->events[i];
        struct grade *grade = &thinner->grades[i];
        if (sort_of(event) <= SORT_READINGS) {
            struct series *series = series_of(thinner, i);
            grade->level = series->has_next ? highest_bit(event->start_ns ^ series->next_ns) : ALWAYS;
            *series = (struct series){.next_ns = event->start_ns, .has_next = true};
        } else if (grade->level != ALWAYS) {
            grade->level = event->kind == TIMELINE_GAP ? ALWAYS : highest_bit(event->value);
        }
        thinner->counts[sort_of(event)][grade->is_during_slow][grade->level]++;
    }
    for (size_t sort = 0; sort < EVENT_SORTS; sort++)
        for (size_t during = 0; during < 2; during++)
            for (size_t level = ALWAYS; level-- > 0;)
                thinner->counts[sort][during][level] += thinner->counts[sort][during][level + 1];
}

/* Returns the level of the sort that has most to spare, or NULL if none has any. `*total` events can stay. */
static unsigned *find_largest(struct thinner *thinner, size_t during, size_t *total)
{
    unsigned *found = NULL;
    size_t largest = 0;
    *total = 0;
    for (size_t sort = 0; sort < EVENT_SORTS; sort++) {
        const size_t *counts = thinner->counts[sort][during];
        unsigned *level = &thinner->levels[sort][during];
        size_t each = sort == SORT_READINGS && *level ? READINGS_PER_INTERVAL : 1;
        size_t spare = (counts[*level] - counts[ALWAYS]) * each;
        *total += counts[*level] * each;
        found = spare > largest ? level : found;
        largest = spare > largest ? spare : largest;
    }
    return found;
}

/* Returns the most events that can stay. */
static size_t choose_levels(struct thinner *thinner, size_t most)
{
    for (;;) {
        size_t outside_count, during_count;
        unsigned *outside = find_largest(thinner, 0, &outside_count), *during = find_largest(thinner, 1, &during_count);
        unsigned *level = during && (during_count > most / 2 || !outside) ? during : outside;
        if (outside_count + during_count <= most || !level)
            return outside_count + during_count;
        ++*level;
    }
}

static bool stays(const struct thinner *thinner, size_t index)
{
    struct grade grade = thinner->grades[index];
    return grade.level >= thinner->levels[sort_of(&thinner->profile->timeline.events[index])][grade.is_during_slow];
}

static void keep_extreme_readings(struct thinner *thinner)
{
    const struct timeline *timeline = &thinner->profile->timeline;
    for (size_t i = 0; i < timeline->event_count; i++) {
        const struct timeline_event *event = &timeline->events[i];
        if (event->kind != TIMELINE_COUNTER)
            continue;
        struct series *series = series_of(thinner, i);
        series->lowest = series->lowest && series->lowest->value <= event->value ? series->lowest : event;
        series->highest = series->highest && series->highest->value >= event->value ? series->highest : event;
        if (!stays(thinner, i))
            continue;
        thinner->grades[series->lowest - timeline->events].level = ALWAYS;
        thinner->grades[series->highest - timeline->events].level = ALWAYS;
        series->lowest = series->highest = NULL;
    }
}

/* By chance, since a fixed choice could keep in step with the program. The same profile gives the same page. */
static void draw_sample(struct thinner *thinner, struct series *series, const struct timeline_event *event)
{
    thinner->random = thinner->random * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    series->weight = add_capped(series->weight, event->value);
    if (!series->drawn || (double)(thinner->random >> 11) * 0x1p-53 * (double)series->weight < (double)event->value)
        series->drawn = event;
}

static void copy_staying(struct thinner *thinner, struct thinned_timeline *thinned)
{
    const struct timeline *timeline = &thinner->profile->timeline;
    for (size_t i = 0; i < timeline->event_count; i++) {
        struct timeline_event event = timeline->events[i];
        struct series *series = event.kind == TIMELINE_SAMPLE ? series_of(thinner, i) : NULL;
        if (series)
            draw_sample(thinner, series, &timeline->events[i]);
        if (!stays(thinner, i))
            continue;
        if (series) {
            event.subject = series->drawn->subject;
            event.context = series->drawn->context;
            event.value = series->weight;
            *series = (struct series){0};
        }
        thinned->events[thinned->count++] = event;
    }
    for (size_t sort = 0; sort < EVENT_SORTS; sort++) {
        for (size_t during = 0; during < 2; during++) {
            const size_t *counts = thinner->counts[sort][during];
            unsigned level = thinner->levels[sort][during];
            thinned->resolutions.ns[sort][during] = counts[level] < counts[0] ? UINT64_C(1) << level : 0;
        }
    }
}

prof_status timeline_thin(const prof_profile *profile, uint64_t least_slow_ns, size_t most,
                          struct thinned_timeline *thinned)
{
    struct thinner thinner = {
        .profile = profile,
        .grades = calloc(profile->timeline.event_count + 1, sizeof *thinner.grades),
        .threads = timeline_threads(profile),
        .counters.item_size = 2 * sizeof(uint32_t),
    };
    *thinned = (struct thinned_timeline){0};
    if (thinner.grades && thinner.threads && make_series(&thinner)) {
        mark_slow(&thinner, least_slow_ns);
        grade_events(&thinner);
        thinned->events = calloc(choose_levels(&thinner, most) + 1, sizeof *thinned->events);
        keep_extreme_readings(&thinner);
        if (thinned->events)
            copy_staying(&thinner, thinned);
    }
    free(thinner.grades);
    free(thinner.threads);
    free(thinner.series);
    table_free(&thinner.counters);
    return thinned->events ? PROF_OK : fail_no_memory();
}

/* ---- In place ---- */

/* A gap's detail holds the levels. Stored files depend on this. */
static unsigned shift_of(size_t sort, size_t during)
{
    return (unsigned)(2 * sort + during) * LEVEL_BITS;
}

struct resolutions gap_resolutions(const struct timeline_event *gap)
{
    struct resolutions resolutions;
    for (size_t sort = 0; sort < EVENT_SORTS; sort++) {
        for (size_t during = 0; during < 2; during++) {
            uint64_t level = (uint64_t)gap->detail >> shift_of(sort, during) & (LEVELS - 1);
            resolutions.ns[sort][during] = level ? UINT64_C(1) << level : 0;
        }
    }
    return resolutions;
}

static void coarsen(struct timeline_event *gap, struct resolutions more)
{
    struct resolutions own = gap_resolutions(gap);
    uint64_t detail = 0;
    for (size_t sort = 0; sort < EVENT_SORTS; sort++)
        for (size_t during = 0; during < 2; during++)
            detail |= (uint64_t)highest_bit(own.ns[sort][during] | more.ns[sort][during]) << shift_of(sort, during);
    gap->detail = detail & TIMELINE_DETAIL_MASK;
}

/* Puts them in place of the first `older` events, under one mark that takes in the earlier marks. */
static void replace_older(prof_profile *profile, size_t older, const struct thinned_timeline *thinned)
{
    struct timeline *timeline = &profile->timeline;
    struct timeline_event mark = {.start_ns = timeline->events[0].start_ns, .kind = TIMELINE_GAP};
    uint64_t end = timeline->events[older].start_ns;
    coarsen(&mark, thinned->resolutions);
    size_t count = 0;
    for (const struct timeline_event *event = thinned->events; event < thinned->events + thinned->count; event++) {
        if (gap_is_thinned(event)) {
            coarsen(&mark, gap_resolutions(event));
            end = event_end(event) > end ? event_end(event) : end;
        } else {
            timeline->events[count++] = *event;
        }
    }
    memmove(timeline->events + count, timeline->events + older, (timeline->event_count - older) * sizeof mark);
    timeline->event_count -= older - count;
    mark.value = end - mark.start_ns;
    if (mark.detail)
        profile_add_event(profile, mark);
    timeline_sort(profile);
}

prof_status timeline_condense(prof_profile *profile, size_t most_events, size_t most_slow)
{
    prof_status status = timeline_trim(profile, profile->timeline.event_count, most_slow);
    if (status != PROF_OK || profile->timeline.event_count <= most_events)
        return status;
    /* A quarter is left free, so that a merge has to come back only now and then. */
    prof_profile older = *profile;
    older.timeline.event_count -= most_events / 4 + 1;
    struct thinned_timeline thinned;
    status = timeline_thin(&older, 0, most_events / 2, &thinned);
    if (status != PROF_OK)
        return status;
    replace_older(profile, older.timeline.event_count, &thinned);
    free(thinned.events);
    status = profile_status(profile);
    return status == PROF_OK ? timeline_trim(profile, most_events, most_slow) : status;
}
