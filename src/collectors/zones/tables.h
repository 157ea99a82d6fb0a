/*
 * What the zones collector records. A buffer holds everything since the last reset. In it, each thread has a table,
 * which only that thread writes to. Nothing in a buffer is freed before the whole buffer is.
 */
#pragma once
#include "collectors/timeline.h"
#include "runtime/histogram.h"

/* The text is a copy, since the literal's library may be unloaded. */
struct zone_name {
    struct zone_name *next;
    _Atomic(struct zone_times *) times; /* of each thread */
    uint32_t sent;                      /* the session's, during a snapshot */
    char text[];
};

struct zone_times {
    struct zone_name *name;
    const struct zone_table *table;
    struct zone_times *next;
    uint64_t total;
    /*
     * The last zone is counted in its bucket only when the next ends. A store whose address waits for the counter
     * holds up every load behind it, and would be most of a zone's own cost.
     */
    size_t last_bucket;
    struct histogram ticks;
};

struct zone_slot {
    const char *literal;
    struct zone_times *times;
};

struct zone_table {
    struct zone_slot *slots; /* open addressing, by the literal's address */
    size_t mask;
    uint64_t usual_limit; /* a zone of this many ticks is slow, or past the histogram */
    uint64_t tag;         /* 0 without a timeline */
    struct ring_writer writer;

    size_t count;
    uint64_t unloads;           /* of libraries, when the slots were last emptied */
    const struct thread *entry; /* the next thread there inherits the table */
    struct zone_table *next;
};

struct zone_buffer {
    _Atomic uint64_t generation;       /* see hooks.h */
    _Atomic(const void *) only_thread; /* for threads=current */
    struct timeline_recording *timeline;
    uint32_t source;
    size_t max_memory;
    _Atomic(struct arena *) arena; /* made by the first zone, since most sessions have none */
    _Atomic(struct zone_name *) names;
    _Atomic(struct zone_table *) tables;
    atomic_bool lacked_memory, was_interrupted;
};

static inline struct zone_slot *zone_first_slot(const struct zone_table *table, const char *literal)
{
    return &table->slots[(uint32_t)(uintptr_t)literal * UINT32_C(0x9e3779b1) >> 16 & table->mask];
}

/* Each makes what it does not find, and returns NULL past max_memory. */
struct zone_table *zone_table_of(struct zone_buffer *buffer, const struct thread *entry);
struct zone_times *zone_times_of(struct zone_buffer *buffer, struct zone_table *table, const char *literal);

void zone_table_forget_literals(struct zone_table *table);

/* Adds up the threads' durations, while they go on. Returns the total. */
uint64_t zone_sum(const struct zone_name *name, struct histogram *ticks);

/* How many zones of this name have ended. */
uint64_t zone_count(const struct zone_name *name);
