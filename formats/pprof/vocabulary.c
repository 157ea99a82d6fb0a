#include "formats/pprof/vocabulary.h"

#include <string.h>

#include "base/array.h"
#include "base/text.h"
#include "model/metric.h"

static const char *const unit_names[] = {
    [UNIT_COUNT] = "count",
    [UNIT_NANOSECONDS] = "nanoseconds",
    [UNIT_BYTES] = "bytes",
    [UNIT_BILLIONTHS] = "billionths",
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
    {"billionths", UNIT_BILLIONTHS, 1},
    {"kilobytes", UNIT_BYTES, 1 << 10},
    {"megabytes", UNIT_BYTES, 1 << 20},
};

struct value_type sample_type_of(const struct metric *metric, prof_clock clock, enum pprof_dialect dialect)
{
    const struct sample_type_names *names = metric_describe(metric->id)->types;
    for (size_t i = 0; i < MAX_SAMPLE_TYPE_NAMES && names[i].pprof; i++)
        if (!names[i].clock || names[i].clock == clock)
            return (struct value_type){dialect == PPROF_DATADOG ? names[i].datadog : names[i].pprof,
                                       unit_names[metric->unit]};
    return (struct value_type){metric->name, unit_names[metric->unit]};
}

struct value_type period_type_of(const struct metric *metric, prof_clock clock)
{
    const struct metric_descriptor *descriptor = metric_describe(metric->id);
    if (descriptor->period_type)
        return (struct value_type){descriptor->period_type, descriptor->period_unit};
    return (struct value_type){clock == PROF_CLOCK_WALL ? "wall" : "cpu", "nanoseconds"};
}

static const struct sample_type_names *find_names(prof_metric id, const char *name)
{
    const struct sample_type_names *names = metric_describe(id)->types;
    for (size_t i = 0; i < MAX_SAMPLE_TYPE_NAMES && names[i].pprof; i++)
        if (strcmp(name, names[i].pprof) == 0 || (names[i].datadog && strcmp(name, names[i].datadog) == 0))
            return &names[i];
    return NULL;
}

struct meaning meaning_of(struct value_type type)
{
    struct meaning meaning = {.unit = UNIT_COUNT, .scale = 1};
    for (size_t i = 0; i < ARRAY_LENGTH(known_units); i++) {
        if (strcmp(type.unit, known_units[i].name) == 0)
            meaning = (struct meaning){.unit = known_units[i].unit, .scale = known_units[i].scale};
    }
    FOR_EACH_METRIC(id) {
        const struct sample_type_names *names = metric_unit(id) == meaning.unit ? find_names(id, type.name) : NULL;
        if (names) {
            meaning.id = id;
            meaning.clock = id == PROF_METRIC_TIME ? names->clock : 0;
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
