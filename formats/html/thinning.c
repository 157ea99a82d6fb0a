#include "formats/html/thinning.h"

#include <stdlib.h>

#include "base/error.h"
#include "model/table.h"

/* At level n the resolution is 2^n ns, and at level 0 nothing is thinned. */
#define LEVELS 64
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

static void mark_slow(struct thinner *thinner, const struct slow_block *slow, size_t slow_count)
{
    const struct timeline *timeline = &thinner->profile->timeline;
    for (size_t i = 0; i < slow_count; i++)
        thinner->grades[slow[i].event - timeline->events].level = ALWAYS;
    uint64_t until = 0;
    for (size_t i = 0; i < timeline->event_count; i++) {
        if (thinner->grades[i].level == ALWAYS && event_end(&timeline->events[i]) > until)
            until = event_end(&timeline->events[i]);
        thinner->grades[i].is_during_slow = timeline->events[i].start_ns < until;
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
            uint64_t ns = event->start_ns - timeline->events[0].start_ns;
            grade->level = series->has_next ? highest_bit(ns ^ series->next_ns) : ALWAYS;
            *series = (struct series){.next_ns = ns, .has_next = true};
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

/* Returns the most events that can stay. */
static size_t choose_levels(struct thinner *thinner, size_t most)
{
    for (;;) {
        size_t total = 0, largest = 0;
        unsigned *coarsest = NULL;
        for (size_t sort = 0; sort < EVENT_SORTS; sort++) {
            for (size_t during = 0; during < 2; during++) {
                const size_t *counts = thinner->counts[sort][during];
                unsigned *level = &thinner->levels[sort][during];
                size_t each = sort == SORT_READINGS && *level ? READINGS_PER_INTERVAL : 1;
                size_t spare = (counts[*level] - counts[ALWAYS]) * each;
                total += counts[*level] * each;
                coarsest = spare > largest ? level : coarsest;
                largest = spare > largest ? spare : largest;
            }
        }
        if (total <= most || !coarsest)
            return total;
        ++*coarsest;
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
            thinned->resolution_ns[sort][during] = counts[level] < counts[0] ? UINT64_C(1) << level : 0;
        }
    }
}

prof_status timeline_thin(const prof_profile *profile, const struct slow_block *slow, size_t slow_count, size_t most,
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
        mark_slow(&thinner, slow, slow_count);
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
