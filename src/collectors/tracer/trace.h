/*
 * What the tracer records. A buffer holds everything since the last reset; in it, each thread has a trace: a tree of
 * call paths, and a shadow stack that says where in the tree the thread is.
 *
 * Only its thread writes to a trace, with plain stores. The session reads it meanwhile, which is safe because
 * nothing in a buffer is freed or moved before the whole buffer is, and a node is published only when complete.
 */
#pragma once
#include <stdatomic.h>
#include <sys/types.h>

#include "collectors/collector.h"
#include "runtime/event_ring.h"

/* Times with the hooks' cost taken out are in fractions of a tick, since that cost is not a whole number of ticks. */
#define FINE_BITS 8

enum node_kind {
    NODE_THREAD,      /* the top of a thread's tree; the code is its identity */
    NODE_FUNCTION,    /* the code is an entry point */
    NODE_INSTRUCTION, /* a place in a function that was running already, or a marker */
    NODE_UNTRACED,    /* the start of a caller that has no entry hook, which may be the body of a coroutine */
};

struct node_key {
    code_id code;
    uint32_t labels;
    enum node_kind kind;
};

/* A segment is the time between two hooks. It belongs to the node on top of the stack. timing.h explains the rest. */
struct trace_node {
    uint64_t calls;
    uint64_t rough_count;
    uint64_t rough_ticks;
    int64_t rough_cost_fine; /* what the hooks seem to add to a rough segment, for latency */
    uint64_t probe_count;    /* this and the next are weighted by the odds against each probe */
    int64_t probe_fine;
    int64_t exact_fine; /* every segment but the rough ones */
    uint64_t waiting_ticks;

    struct node_key key;
    struct trace_node *parent;
    struct trace_node *children;    /* a search tree, which branches on the bits of the key's hash */
    struct trace_node *siblings[2]; /* the branches */
    struct trace_node *_Atomic newer;
    struct histogram *latency;      /* shared by all of the function's nodes; NULL if not wanted */
    uint64_t span_tag;              /* of its calls on the timeline; 0 if not wanted */
    const struct trace_node *focus; /* the outermost call of the focus function on its path, or NULL */
    uint32_t thread;
    raw_node sent;   /* the session's, during a snapshot */
    bool overflowed; /* a child of [overflow], where paths are not kept */
};

struct shadow_frame {
    struct trace_node *node;
    uintptr_t function; /* 0 for a root: a function that was found on the stack, and not seen to be entered */
    uintptr_t call_site;
    uintptr_t sp; /* an address in its real frame; inlined functions share one */
    uintptr_t pc; /* of the entry hook; for a root, where it was found */
    struct shadow_frame *below;
    struct shadow_frame *above; /* past the top of the stack, the frames that are spare */
    int64_t entered_fine;       /* by the stack's own clock, */
    uint64_t entered;           /* and in ticks */
};

/*
 * A call that was checked against the real stack. When all of it recurs, it needs no second check. Code addresses keep
 * their low halves: to be mistaken, two modules would need the same code an exact multiple of 4 GiB apart.
 */
struct edge {
    const struct trace_node *caller;
    struct trace_node *node;
    uint32_t function;
    uint32_t call_site;
    uint32_t pc;
    int32_t distance; /* from the callee's frame up to the caller's */
};

struct segment {
    uint64_t ticks; /* on the CPU, with the hooks' cost */
    uint64_t waiting_ticks;
};

enum pace {
    PACE_EXACT,
    PACE_PROBE,
    PACE_ROUGH,
};

struct calibration {
    unsigned due; /* rounds */
    bool is_spoilt;
    uint64_t hooked_ticks;
};

struct stopwatch {
    uint64_t last; /* when the open segment began */
    uint64_t hook_began;
    uint64_t rough_limit; /* a longer segment is never rough */
    uint32_t countdown;   /* segments left in this block */
    enum pace pace;
    uint64_t blocks;
    uint64_t odds; /* against this block being a probe */
    uint64_t block_began;
    uint64_t random;
    uint64_t gap_limit;     /* a longer segment may hold time off the CPU */
    uint64_t synced;        /* when the thread's CPU clock was last read, */
    uint64_t synced_cpu_ns; /* and what it said */
    int64_t hook_fine;      /* what the hooks add to a fenced segment */
    int64_t overhead_fine;  /* taken out so far, apart from rough segments' */
    int64_t program_fine;   /* the current stack's own clock, for latency */
    uint64_t began;         /* the epoch, */
    uint64_t waited;        /* and the time off the CPU since */
    struct segment repaid;  /* as much of the state's `stolen` as has been taken off segments */
    struct calibration calibration;
};

#define CATCHER_PLACES 16

struct trace {
    struct shadow_frame *top;
    struct edge *edges;
    size_t edge_mask; /* for an offset in bytes */
    struct ring_writer spans;
    struct stopwatch watch;

    struct trace_buffer *buffer;
    const struct hook_state *state; /* whose it is; NULL for the session's own */
    struct trace *next;
    uint64_t epoch;   /* that the stack and the stopwatch are good for; 0 if none */
    uint64_t unloads; /* of libraries, when the edges were last dropped */
    size_t edge_count;
    struct parked_stack *parked;
    size_t parked_count;
    uintptr_t catchers[CATCHER_PLACES]; /* inlined functions that were seen to go on after an exception */
    bool rearranging;                   /* the frames' links can't be trusted */

    struct trace_node *thread;   /* the current thread's top node */
    struct trace_node *newest;   /* the end of the list that starts at `threads` */
    struct trace_node threads;   /* the parent of the threads that have had this trace */
    struct trace_node spill;     /* what there is no memory for at all */
    struct trace_node functions; /* the parent of the nodes that own histograms */
    struct shadow_frame ground;  /* below every stack */
    struct shadow_frame ceiling; /* stands for all the frames that there is no memory for */
};

/* A thread that existed when the epoch began. */
struct baseline_entry {
    pid_t tid;
    uint64_t cpu_ns;
    _Atomic uint64_t joined;    /* the last epoch in which it ran a hook */
    struct trace_node *resting; /* where it was at the last reset, if it has run no hook since */
};

struct baseline {
    size_t capacity;
    size_t count;
    struct baseline_entry entries[]; /* by tid */
};

/* All draw on max_memory, and run out in this order, so that what matters most has room the longest. */
enum trace_buffer_arena {
    ARENA_UNFOCUSED, /* paths that have not reached the focus, if there is one */
    ARENA_PATHS,
    ARENA_FRAMES,
    ARENA_RESERVE, /* threads, and the functions under [overflow] */
    ARENA_COUNT,
};

struct trace_buffer {
    struct collector_settings settings; /* a copy, as a stuck hook may outlast the recording */
    struct arena *arenas[ARENA_COUNT];
    uint32_t source; /* on the timeline; 0 if calls are not put there */
    struct trace *_Atomic traces;
    _Atomic uint64_t epoch; /* from a resume or reset to the next pause or reset; unique in the process */
    _Atomic uint64_t epoch_began;
    struct baseline *_Atomic baseline;
    _Atomic uint64_t untraced_calls; /* of threads that got no trace */
    atomic_bool lacks_histograms;
};

static inline bool trace_buffer_is_timed(const struct trace_buffer *buffer)
{
    return buffer->settings.mode == PROF_MODE_TRACE;
}

static inline bool trace_buffer_wants(const struct trace_buffer *buffer, const struct trace_node *node)
{
    return node->focus || buffer->settings.focus_count == 0;
}

/* ---- tree.c. Signal-safe. ---- */

/* The state's trace, which is made if it is new. NULL if there is no memory. */
struct trace *trace_of(struct trace_buffer *buffer, const struct hook_state *state);

/* Makes `trace->thread` the top node of this thread. */
void trace_set_thread(struct trace *trace, uint32_t identity);

/* Never NULL: past max_memory it is a node under [overflow]. */
struct trace_node *trace_child(struct trace *trace, struct trace_node *parent, struct node_key key);

/* NULL if the thread was not counted. */
struct baseline_entry *trace_buffer_find_thread(const struct trace_buffer *buffer, pid_t tid);
