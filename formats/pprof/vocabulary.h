/* What pprof files, ours and other profilers', call the model's metrics, units and contexts. */
#pragma once
#include "formats/pprof/pprof.h"

struct value_type {
    const char *name;
    const char *unit;
};

/* The name is NULL if the dialect has no place for the metric. */
struct value_type sample_type_of(const struct metric *metric, prof_clock clock, enum pprof_dialect dialect);
struct value_type period_type_of(const struct metric *metric, prof_clock clock);

/* What a sample type means in the model. */
struct meaning {
    prof_metric id;   /* 0 if it is none of ours */
    prof_clock clock; /* 0 unless its name tells */
    enum unit unit;
    uint64_t scale; /* from its unit to the model's */
};

struct meaning meaning_of(struct value_type type);

#define THREAD_NAME_KEY "thread"
#define THREAD_ID_KEY "thread_id"
#define DATADOG_THREAD_NAME_KEY "thread_name"
#define DATADOG_THREAD_ID_KEY "thread id"
#define STATE_KEY "state"
#define PROCESS_KEY "process" /* a number, which a program's own labels never are */

/* Goes before a user's key that would be taken for one of the above, for one of pprof's own, or for an escaped one. */
#define KEY_ESCAPE "label."

bool is_thread_name_key(const char *key);
bool is_thread_id_key(const char *key);
bool key_needs_escape(const char *key);
