#include "formats/pprof/vocabulary.h"

#include <string.h>

#include "base/array.h"
#include "base/text.h"

/* The first row that fits is written; every row is read. Stored files depend on these names. */
static const struct known_type {
    prof_metric id;
    enum unit unit;
    prof_clock clock;
    const char *name;
    const char *datadog_name;
} known_types[] = {
    {PROF_METRIC_TIME, UNIT_NANOSECONDS, PROF_CLOCK_CPU, "cpu", "cpu-time"},
    {PROF_METRIC_TIME, UNIT_NANOSECONDS, PROF_CLOCK_WALL, "wall", "wall-time"},
    {PROF_METRIC_TIME, UNIT_NANOSECONDS, 0, "time", "cpu-time"},
    {PROF_METRIC_SAMPLES, UNIT_COUNT, PROF_CLOCK_WALL, "samples", "wall-samples"},
    {PROF_METRIC_SAMPLES, UNIT_COUNT, 0, "samples", "cpu-samples"},
    {PROF_METRIC_CALLS, UNIT_COUNT, 0, "calls", "calls"},
    {PROF_METRIC_ALLOC_BYTES, UNIT_BYTES, 0, "alloc_space", "alloc-space"},
    {PROF_METRIC_ALLOC_COUNT, UNIT_COUNT, 0, "alloc_objects", "alloc-samples"},
    {PROF_METRIC_LIVE_BYTES, UNIT_BYTES, 0, "inuse_space", "inuse-space"},
    {PROF_METRIC_LIVE_COUNT, UNIT_COUNT, 0, "inuse_objects", "inuse-objects"},
    {PROF_METRIC_LIVE_BYTES, UNIT_BYTES, 0, "space", "space"},
    {PROF_METRIC_LIVE_COUNT, UNIT_COUNT, 0, "objects", "objects"},
    {PROF_METRIC_LOCK_WAIT, UNIT_NANOSECONDS, 0, "delay", "lock-acquire-wait"},
    {PROF_METRIC_LOCK_COUNT, UNIT_COUNT, 0, "contentions", "lock-acquire"},
};

static const char *const unit_names[] = {
    [UNIT_COUNT] = "count",
    [UNIT_NANOSECONDS] = "nanoseconds",
    [UNIT_BYTES] = "bytes",
};

static const struct known_unit {
    const char *name;
    enum unit unit;
    uint64_t scale;
} known_units[] = {
    {"nanoseconds", UNIT_NANOSECONDS, 1},
    {"microseconds", UNIT_NANOSECONDS, 1000},
    {"milliseconds", UNIT_NANOSECONDS, 1000000},
    {"seconds", UNIT_NANOSECONDS, 1000000000},
    {"ns", UNIT_NANOSECONDS, 1},
    {"us", UNIT_NANOSECONDS, 1000},
    {"ms", UNIT_NANOSECONDS, 1000000},
    {"bytes", UNIT_BYTES, 1},
    {"kilobytes", UNIT_BYTES, 1 << 10},
    {"megabytes", UNIT_BYTES, 1 << 20},
};

struct value_type sample_type_of(const struct metric *metric, prof_clock clock, enum pprof_dialect dialect)
{
    for (size_t i = 0; i < ARRAY_LENGTH(known_types); i++) {
        const struct known_type *known = &known_types[i];
        if (known->id == metric->id && (!known->clock || known->clock == clock))
            return (struct value_type){dialect == PPROF_DATADOG ? known->datadog_name : known->name,
                                       unit_names[known->unit]};
    }
    return (struct value_type){metric->name, unit_names[metric->unit]};
}

/* pprof merges only profiles of one period type, so these are the ones that Go's runtime uses. */
struct value_type period_type_of(const struct metric *metric, prof_clock clock)
{
    switch (metric->id) {
    case PROF_METRIC_ALLOC_BYTES:
    case PROF_METRIC_ALLOC_COUNT:
    case PROF_METRIC_LIVE_BYTES:
    case PROF_METRIC_LIVE_COUNT:
        return (struct value_type){"space", "bytes"};
    case PROF_METRIC_LOCK_WAIT:
    case PROF_METRIC_LOCK_COUNT:
        return (struct value_type){"contentions", "count"};
    default:
        return (struct value_type){clock == PROF_CLOCK_WALL ? "wall" : "cpu", "nanoseconds"};
    }
}

struct meaning meaning_of(struct value_type type)
{
    struct meaning meaning = {.unit = UNIT_COUNT, .scale = 1};
    for (size_t i = 0; i < ARRAY_LENGTH(known_units); i++) {
        if (strcmp(type.unit, known_units[i].name) == 0)
            meaning = (struct meaning){.unit = known_units[i].unit, .scale = known_units[i].scale};
    }
    for (size_t i = 0; i < ARRAY_LENGTH(known_types) && !meaning.id; i++) {
        const struct known_type *known = &known_types[i];
        bool named = strcmp(type.name, known->name) == 0 || strcmp(type.name, known->datadog_name) == 0;
        if (named && known->unit == meaning.unit) {
            meaning.id = known->id;
            meaning.clock = known->id == PROF_METRIC_TIME ? known->clock : 0;
        }
    }
    return meaning;
}

bool is_thread_name_key(const char *key)
{
    return strcmp(key, THREAD_NAME_KEY) == 0 || strcmp(key, DATADOG_THREAD_NAME_KEY) == 0;
}

bool is_thread_id_key(const char *key)
{
    return strcmp(key, THREAD_ID_KEY) == 0 || strcmp(key, DATADOG_THREAD_ID_KEY) == 0;
}

bool key_needs_escape(const char *key)
{
    return is_thread_name_key(key) || is_thread_id_key(key) || strcmp(key, STATE_KEY) == 0 ||
           after_prefix(key, "pprof::") || after_prefix(key, KEY_ESCAPE);
}
