/*
 * A profile with names: a tree of stacks, and values on its nodes by context and metric.
 *
 * Read the fields directly; change them only through the functions. Those return the index of the equal item if
 * there is one, and copy every string. Index 0 of each table always exists and means "none". When memory runs out
 * they return 0 and the profile remembers, so a builder checks profile_status once, at the end.
 *
 * Strings are never NULL, are valid UTF-8 without control characters, and are equal only if their pointers are.
 * The root has no cost of its own, and every other node has a named function: what lacks one is put under [unknown].
 */
#pragma once
#include "prof.h"
#include "runtime/terms.h"

#define UNKNOWN_NAME "[unknown]"
#define TRUNCATED_NAME "[truncated]"
#define UNSAMPLED_NAME "[unsampled]"
#define OVERFLOW_NAME "[overflow]"
#define STILL_HELD_NAME "[still held]"
#define UNKNOWN_HOLDER_NAME "[unknown holder]"
#define OTHER_LOCKS_NAME "[other locks]"

/* The label that says which lock was waited for. */
#define LOCK_KEY "lock_name"

/* The label of a sample in whose stack some caller was inferred, and not given by unwind data. */
#define STACK_WALK_KEY "stack_walk"
#define INFERRED_VALUE "inferred"

struct module {
    const char *path;
    const char *build_id; /* hex, or "" */
};

struct function {
    const char *name; /* never empty, except at index 0; in brackets for a marker such as [truncated] */
    const char *file;
    uint32_t line; /* where it starts; 0 if unknown */
    uint32_t module;
};

/* A line in a function. */
struct frame {
    uint32_t function;
    uint32_t line;    /* 0 if unknown */
    bool inlined;     /* into the frame of its parent node */
    uint64_t address; /* in its module's ELF file, if that had no debug information to name it fully; else 0 */
};

/* Node 0 is the root, and has no frame. A parent's index is always lower than its child's. */
#define ROOT_NODE 0u
struct node {
    uint32_t parent;
    uint32_t frame;
};

struct label {
    const char *key;
    const char *value;
};

/* Whose work a sample is. */
struct context {
    uint32_t thread_id; /* 0 if unknown, or for a pool of threads that share a name */
    const char *thread_name;
    enum run_state state;
    const struct label *labels; /* sorted by key, each key once */
    uint32_t label_count;
    uint32_t process; /* an index into the processes */
};

/* A process that was profiled as a whole. With no key, pid or pool, it stands for all other recordings. */
struct profiled_process {
    uint64_t key; /* the same in all its periods, and new after fork and exec; 0 in older files */
    uint32_t pid;
    const char *program;
    uint64_t start_unix_ns, end_unix_ns; /* of its latest period */
    uint64_t began_unix_ns;              /* of its first */
    uint32_t parent_pid;
    uint32_t pooled;       /* nonzero if it stands for that many processes, which a merge no longer tells apart */
    const char *arguments; /* its command line, quoted as for a shell. It may hold secrets */
    uint64_t peak_unix_ns; /* the moment that its peak_bytes are of; 0 if unknown */
};

struct sample {
    uint32_t node;
    uint32_t context;
};

enum unit {
    UNIT_COUNT,
    UNIT_NANOSECONDS,
    UNIT_BYTES,
    UNIT_BILLIONTHS, /* of a count that has fractions, from another tool's file */
};

#define BILLION 1000000000u

struct metric {
    prof_metric id;   /* 0 for one that only another profiler has */
    const char *name; /* as the `metric` option spells it */
    enum unit unit;
    bool exact;       /* counted or traced, not estimated from samples */
    uint64_t *values; /* each sample's own cost, without its callees'; for calls, the entries into its node */
};

struct duration_bucket {
    uint64_t ns;
    uint64_t count;
};

/* How long a function's calls took, or else the blocks of a label, a zone or a scope. */
struct durations {
    uint32_t function; /* 0 for a label */
    struct label label;
    uint64_t max_ns;
    struct duration_bucket *buckets; /* ascending */
    size_t bucket_count;
    enum timeline_kind kind; /* TIMELINE_ZONE or TIMELINE_PASS, whose name is the label's value; or 0 */
    uint64_t total_ns;       /* of those two kinds */
};

/* A function that the option `probe` named. One with clones, or in a sum of profiles, may have several of these. */
struct probe {
    uint32_t function, unused;
    const char *refusal; /* why its calls were not counted, as the end of a sentence; "" if they were */
};

#define TIMELINE_KIND_MASK 0x7f
#define TIMELINE_DETAIL_MASK (UINT64_MAX >> 8)

struct timeline_event {
    uint64_t start_ns; /* Unix time */
    uint64_t value;
    uint32_t subject; /* a node or a name: see event_has_stack */
    uint32_t context;
    uint64_t kind : 7, is_slow : 1;
    uint64_t detail : 56; /* a slow block's number among its kind, from 1; the node that held a lock; or 0 */
};

/* Its functions are in model/timeline.h. Set the first three directly. */
struct timeline {
    bool is_recorded;
    uint64_t slow_ns;    /* a longer block was slow; 0 if none was watched */
    uint64_t slow_count; /* how many were, kept or not */
    struct timeline_event *events;
    struct label *names;
    size_t event_count, name_count;
};

/* What was measured. Zero or "" is unknown. Set strings through profile_string. */
struct heading {
    const char *program;
    uint32_t pid;
    uint64_t start_unix_ns;
    uint64_t elapsed_ns; /* while recording, so without pauses */
    uint64_t cpu_ns;     /* of the recorded threads */
    uint64_t passes;
    prof_mode mode;
    prof_clock clock;
    const char *engine;
    const char *engine_reason; /* why better engines were passed over */
    const char *focus;
    uint64_t overhead_ns; /* the profiler's own time, which was taken out */
    uint64_t heap_interval;
};

#define MAX_METRICS 32
#define MAX_NOTES 64

struct prof_profile {
    struct heading heading;
    struct metric metrics[MAX_METRICS]; /* unlike the tables, from index 0 */
    size_t metric_count;
    size_t default_metric; /* what a format that holds one metric shows; set it directly, like the heading */

    struct module *modules;
    struct function *functions;
    struct frame *frames;
    struct node *nodes;
    struct context *contexts;
    struct sample *samples;
    size_t module_count, function_count, frame_count, node_count, context_count, sample_count;

    double *weight_squares; /* by sample, or NULL; read it through model/precision.h */

    struct profiled_process *processes; /* there is always one; set them directly */
    struct durations *durations;        /* from index 0 */
    size_t process_count, durations_count;

    struct probe *probes; /* from index 0 */
    size_t probe_count;

    struct timeline timeline;

    const char *notes[MAX_NOTES]; /* from index 0, in the order of their topics */
    uint8_t note_topics[MAX_NOTES];
    size_t note_count;

    struct profile_storage *storage;
};

/* NULL, with the last error set, if memory runs out. prof_profile_free frees it. */
prof_profile *profile_create(void);

/* PROF_ERR_NOMEM, with the last error set, if anything added was lost; PROF_ERR_INVALID past MAX_METRICS. */
prof_status profile_status(const prof_profile *profile);

/* The profile's own copy. Bad UTF-8 and control characters are replaced; NULL is "". */
const char *profile_string(prof_profile *profile, const char *text);

uint32_t profile_module(prof_profile *profile, struct module module);
uint32_t profile_function(prof_profile *profile, struct function function);
uint32_t profile_frame(prof_profile *profile, struct frame frame);
uint32_t profile_node(prof_profile *profile, uint32_t parent, uint32_t frame);

/* The labels may be in any order; of equal keys the last wins. */
uint32_t profile_context(prof_profile *profile, struct context context);

/* Each returns the metric's index. It stays exact only if it was always declared so. */
size_t profile_metric(prof_profile *profile, prof_metric id, bool exact);
size_t profile_foreign_metric(prof_profile *profile, const char *name, enum unit unit);
size_t profile_exact_foreign_metric(prof_profile *profile, const char *name, enum unit unit);

/* Returns the index of a new process. */
uint32_t profile_add_process(prof_profile *profile, struct profiled_process process);

void profile_add(prof_profile *profile, uint32_t node, uint32_t context, size_t metric, uint64_t value);

/* The squares of the weights, in nanoseconds, of time samples that were added there. */
void profile_add_weight_squares(prof_profile *profile, uint32_t node, uint32_t context, double squares);

/* Merges with the durations already there for the same function or label. Returns how many buckets that has. */
size_t profile_add_durations(prof_profile *profile, const struct durations *durations);

void profile_add_probe(prof_profile *profile, uint32_t function, const char *refusal);

/* A sentence that the reports show. It is dropped if it is a repeat, or if its topic has enough. */
void profile_note_on(prof_profile *profile, enum note_topic topic, const char *text);

/* "running". Stored files depend on these. */
extern const char *const state_words[STATE_COUNT];

/* Sums stop at INT64_MAX, the most that pprof holds. */
static inline uint64_t add_capped(uint64_t a, uint64_t b)
{
    return a > INT64_MAX || b > INT64_MAX - a ? INT64_MAX : a + b;
}

/* The index of a node's function; 0 for the root. */
static inline uint32_t node_function(const prof_profile *profile, size_t node)
{
    return profile->frames[profile->nodes[node].frame].function;
}
