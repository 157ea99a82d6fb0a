/*
 * What a probed call records. Each thread counts in a hash table of its own, with an edge for each site, return address
 * and set of labels. The tables are permanent, and their counts only grow: harvest.c takes the differences. So a call
 * needs no lock or flag, and it does no harm if a signal handler interrupts it, jumps out of it, or delays it for ever.
 */
#pragma once
#include "collectors/probes/site.h"
#include "collectors/timeline.h"
#include "runtime/histogram.h"

#pragma GCC visibility push(hidden)

struct call_durations {
    uint64_t count;
    struct histogram ticks;

    /* The harvest's own. */
    uint64_t count_at_start, harvested_count;
    uint64_t harvested[HISTOGRAM_BUCKETS];
};

#define STUB_UNDECIDED 0
#define STUB_NONE 1

struct edge {
    uint64_t key;             /* the labels, above the site's word */
    uint64_t untimed_key;     /* what a stub that counts by itself compares: the key, or 0 while calls are timed */
    uintptr_t return_address; /* NO_CALLER for the edge that owns the site's durations in this table */
    uint64_t calls;
    _Atomic(struct edge *) next; /* in its bucket */
    uintptr_t return_stub;
    struct call_durations *durations;
    struct call_table *table;
    struct edge *older; /* in its table */

    /* The harvest's own. */
    uint64_t harvested;
    code_id caller; /* 0 if it is the profiler's own wrapper */
    enum {
        EDGE_UNJUDGED,
        EDGE_IS_CALL,
        EDGE_CONTINUES_CALL
    } verdict;
};

#define NO_CALLER UINTPTR_MAX

struct edge_index {
    uintptr_t mask;
    _Atomic(struct edge *) buckets[];
};

/* A part of a thread's entry in the registry. It passes to a later thread with its edges. */
struct call_table {
    struct thread *thread;
    struct edge_index *index;
    _Atomic(struct edge *) newest;
    size_t edge_count;
    char *free_start, *free_end;
    size_t mapped_size;
    atomic_bool is_full;

    atomic_bool is_claimed; /* a thread may have it as its own_call_table */
    atomic_uint is_writing; /* to the timeline */
    struct ring_writer writer;
};

extern struct thread_part call_table_part;
extern HOT_TLS struct call_table *own_call_table;       /* NULL until the thread adds an edge */
extern HOT_TLS const struct edge_index *own_edge_index; /* never NULL */

#define EDGE_HASH_FACTOR UINT64_C(0x61c88647)
#define EDGE_HASH_SHIFT 22

static inline size_t edge_bucket(const struct edge_index *index, uint64_t key, uintptr_t return_address)
{
    return (uint32_t)(return_address + key + (key >> 32)) * EDGE_HASH_FACTOR >> EDGE_HASH_SHIFT & index->mask;
}

static inline struct edge *find_edge(uint64_t key, uintptr_t return_address)
{
    const struct edge_index *index = own_edge_index;
    struct edge *edge =
        atomic_load_explicit(&index->buckets[edge_bucket(index, key, return_address)], memory_order_relaxed);
    while (edge && (edge->key != key || edge->return_address != return_address))
        edge = atomic_load_explicit(&edge->next, memory_order_relaxed);
    return edge;
}

/*
 * A timed call that has not returned. It is found by the place of its frame, so it needs no stack of ours that could
 * fall out of step with the real one: a call that is never finished is overwritten by the next in that place.
 */
struct open_call {
    _Atomic uintptr_t place; /* plus its position among tail calls that share the frame; 0 if the entry is free */
    uint64_t start;
    const struct edge *edge;
    uint32_t tail_length; /* in the first of those, how many there are; 0 once they have returned */
    bool is_watched;      /* see open_blocks.h */
};

#define OPEN_CALLS (1u << 18)
#define EVERY_THREAD UINTPTR_MAX

enum probe_trouble {
    TROUBLE_NO_MEMORY = 1,
    TROUBLE_NO_STUB = 2,
    TROUBLE_NO_OPEN_CALL = 4,
};

struct probe_control {
    /* Each is a thread_self(), EVERY_THREAD or 0. */
    atomic_uintptr_t timed_thread, counted_thread;

    _Atomic uint64_t timed_since; /* in ticks */
    struct open_call *open_calls; /* permanent */
    _Atomic(struct timeline_recording *) timeline;
    _Atomic uint32_t timeline_source;
    atomic_bool watches_blocks;

    _Atomic size_t max_memory;
    atomic_uint troubles;

    /* Runs inside dlopen before the constructors, and inside dlclose before the destructors. */
    void (*on_library)(void);
};

extern struct probe_control probe_control;

/* ---- calls.c, for routines.h. `place` is the same at both ends of a call. ---- */

void probe_on_entry(site_word word, uintptr_t *return_slot, uintptr_t place, uintptr_t first_argument);
void probe_on_return(uintptr_t return_address, uintptr_t place);

/* ---- edges.c, which calls.c runs with every register saved and signals blocked ---- */

struct edge_request {
    uint64_t key;
    uintptr_t return_address;
    bool is_timed;
    struct edge *edge; /* the answer; NULL if there is no memory */
};

/* Finds or adds the calling thread's edge, and decides whether it can be timed. */
void edge_prepare(void *argument);

/* For the calling thread, whose table goes to another. */
void edges_let_go(void);

void claim_open_blocks(void *unused);

struct span {
    struct timeline_recording *timeline;
    struct ring_event event;
    uint64_t number;
    struct ring_writer *writer; /* NULL if it is in use */
};

/* It adds the thread to the event's tag. */
void write_span(void *argument);

#pragma GCC visibility pop
