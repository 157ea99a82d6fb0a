/*
 * Where a collector's snapshot goes: a tree of addresses with values. symbols/ implements it, and gives them names.
 * It is not for signal handlers. Calls never fail: the sink remembers a lack of memory and reports it at its close.
 */
#pragma once
#include "prof.h"
#include "runtime/code.h"
#include "runtime/terms.h"

struct histogram;

typedef uint32_t raw_node;
#define RAW_ROOT 0u

/* Whose work a value is. */
struct raw_context {
    uint32_t thread; /* see thread_identity; THREAD_UNKNOWN if none */
    uint32_t labels; /* see labels/labels.h; LABELS_NONE if none */
    enum run_state state;
};

/* See enum timeline_kind. */
struct raw_event {
    enum timeline_kind kind;
    uint64_t start_unix_ns, value;
    struct raw_context context;
    raw_node node;        /* of a sample, a lock wait or a call */
    uint32_t name;        /* of the others but a gap, from event_name */
    uint64_t slow_number; /* nonzero for a slow block: which of its kind it was, from 1 */
    raw_node lock_holder; /* or RAW_ROOT */
};

struct raw_sink {
    /* Says that a metric was collected, even if nothing is added to it. The first declared is the default. */
    void (*declare)(struct raw_sink *sink, prof_metric metric, bool exact);

    /*
     * Says how high the heap's peak was, and when. True if its stacks are to be added: they then replace those of the
     * earlier passes, whose peak was lower.
     */
    bool (*declare_peak)(struct raw_sink *sink, uint64_t bytes, uint64_t unix_ns);

    /* Announces code that is about to be sent. It is optional, but large debug information is then read in one pass. */
    void (*expect)(struct raw_sink *sink, const code_id *codes, size_t count);

    /* The child of `parent` for an instruction, with its line and inlined functions; or for a marker. */
    raw_node (*instruction)(struct raw_sink *sink, raw_node parent, code_id code);

    /* The child of `parent` for the function that starts at `entry`. */
    raw_node (*function)(struct raw_sink *sink, raw_node parent, code_id entry);

    /*
     * The same if the function is the body of a coroutine or an OpenMP region, to which compilers give no hooks of its
     * own, and belongs to another function than `parent`'s. Otherwise `parent` itself.
     */
    raw_node (*outlined_body)(struct raw_sink *sink, raw_node parent, code_id entry);

    /* Adds to a node's own cost. PROF_METRIC_CALLS counts entries into the node. */
    void (*add)(struct raw_sink *sink, raw_node node, struct raw_context context, prof_metric metric, uint64_t value);

    /*
     * Adds sampled time: `count` samples whose weights add up to `ns`, and their squares to `ns_squares`. The rate
     * adapts, so it takes the squares to say how many samples of equal weight these are worth.
     */
    void (*add_samples)(struct raw_sink *sink, raw_node node, struct raw_context context, uint64_t count, uint64_t ns,
                        double ns_squares);

    /* Durations of a function's calls, and of a label's blocks. A tick lasts `ns_per_tick`. */
    void (*latency)(struct raw_sink *sink, code_id entry, const struct histogram *ticks, double ns_per_tick);
    void (*label_durations)(struct raw_sink *sink, const char *key, const char *value, const struct histogram *ticks,
                            double ns_per_tick);

    /* The same for a TIMELINE_ZONE or a TIMELINE_PASS. */
    void (*block_durations)(struct raw_sink *sink, enum timeline_kind kind, const char *name,
                            const struct histogram *ticks, uint64_t total_ticks, double ns_per_tick);

    /* Says that a function had a probe, or else why it had none. */
    void (*probed)(struct raw_sink *sink, code_id entry, const char *refusal);

    /* Says that a timeline was recorded, and how many more blocks outlasted `slow_ns`, which may be 0. */
    void (*declare_timeline)(struct raw_sink *sink, uint64_t slow_ns, uint64_t slow_count);

    /* Only a label has a key. Events may come in any order, but each only once. */
    uint32_t (*event_name)(struct raw_sink *sink, const char *key, const char *value);
    void (*event)(struct raw_sink *sink, const struct raw_event *event);

    /* A sentence on something that weakens the result, and how to fix it. The text is copied. */
    void (*note_on)(struct raw_sink *sink, enum note_topic topic, const char *text);

    /* The lock that values and events are about, for as long as this is set: its address, as code_at gives it. */
    code_id lock;

    /* For the heading. The strings must last until the sink closes. */
    uint64_t passes; /* given to the collectors; they set the rest */
    prof_mode mode;
    uint64_t heap_interval;
    const char *engine;
    const char *engine_reason; /* why better engines were passed over */
    uint64_t overhead_ns;      /* the profiler's own time, which was taken out */
};
