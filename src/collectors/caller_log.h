/* What the heap and lock hooks both keep for a recording: the stacks of their callers, in a table that a reset
 * replaces. */
#pragma once
#include "collectors/collector.h"
#include "runtime/rcu.h"
#include "runtime/stack_table.h"
#include "runtime/thread.h"

struct caller_log {
    _Atomic(struct stack_table *) table;
    _Atomic(const void *) only_thread; /* NULL for all */
    bool follows_one_thread;
    size_t max_memory;
};

prof_status caller_log_open(struct caller_log *log, const struct collector_settings *settings, size_t max_memory);

/* The same without the table, for a collector that keeps its own. */
void caller_log_prepare(struct caller_log *log, const struct collector_settings *settings, size_t max_memory);

void caller_log_resume(struct caller_log *log, bool new_pass);

struct caller_snapshot {
    struct stack_table *table;
    bool is_reset;
    bool is_ours; /* no hook can reach the table any more, so it is the caller's to destroy */
};

/* What a snapshot is to send. With `reset` the hooks get a new table, if there is memory for one. */
struct caller_snapshot caller_log_snapshot(struct caller_log *log, struct rcu_ptr *ptr, bool reset);

static inline uint64_t snapshot_value(struct caller_snapshot stacks, _Atomic uint64_t *value)
{
    return stacks.is_reset ? atomic_exchange(value, 0) : *value;
}

/* Whether the hooks should record what the calling thread does now. */
static inline bool caller_log_covers(const struct caller_log *log)
{
    const void *only = atomic_load_explicit(&log->only_thread, memory_order_relaxed);
    return !this_thread.profiler_depth && (!only || only == thread_self());
}

/* Adds a nonzero value of an entry to the sink. `*node` starts as RAW_ROOT, and saves sending the stack again. */
void send_value(struct raw_sink *sink, const struct stack_entry *entry, raw_node *node, prof_metric metric,
                uint64_t value);

/* Whether max_memory has cost the table any stack that `value` counts. */
bool has_overflowed(struct stack_table *table, size_t value);
