/* A walk in progress, and the frames that it has given. Signal-safe. */
#pragma once
#include "unwind/step.h"

enum walk_state {
    WALK_GOING,
    WALK_AT_THREAD_START,
    WALK_AT_COROUTINE_START,
    WALK_TOO_DEEP,
    WALK_LOST,
};

/*
 * Frames are passed with pc, sp and fp alone. The full set of registers lags behind, and catches up only when some
 * frame's rule asks for more.
 */
struct walk {
    struct unwinder unwinder;
    code_id *frames;
    size_t capacity;
    size_t depth;
    size_t odd_steps;
    size_t lag; /* how many steps `full` is behind `quick`; with 0, `quick` is not in use */
    bool met_overhead;
    bool has_inferred;
    struct frame_state full;
    struct frame_state quick;
};

/* The caller then fills in `full`. Registers are left unset, since clearing them would slow a short walk. */
static inline void walk_begin(struct walk *walk, struct stack stack, code_id *frames, size_t capacity)
{
    walk->unwinder = (struct unwinder){.stack = stack};
    walk->frames = frames;
    walk->capacity = capacity;
    walk->depth = walk->odd_steps = walk->lag = 0;
    walk->met_overhead = walk->has_inferred = false;
}

static inline struct frame_state *walk_frame(struct walk *walk)
{
    return walk->lag > 0 ? &walk->quick : &walk->full;
}

static inline void walk_move_to(struct walk *walk, const struct frame_state *frame)
{
    walk->full = *frame;
    walk->lag = 0;
}

/* Recovers all the registers of the current frame that can be. */
bool walk_catch_up(struct walk *walk);

static inline struct rule walk_rule(struct walk *walk)
{
    code_id code = 0;
    return unwinder_rule(&walk->unwinder, frame_address(walk_frame(walk)), &code);
}

/* Leaves the current frame, whose rule this is, without recording it. */
enum walk_state walk_step(struct walk *walk, struct rule rule);

/* Records frames until the walk ends. If it is lost, its frame is the one that it could not leave. */
enum walk_state walk_run(struct walk *walk);

/*
 * The start of walk_run, for a walk that has taken no step. It fills the trail's words, and sets its `sp` only if they
 * have led all the way.
 */
struct trail;
enum walk_state walk_run_with_trail(struct walk *walk, struct trail *trail);

/* Marks a cut or inferred stack, and returns the number of frames. */
static inline size_t walk_finish(struct walk *walk, enum walk_state state)
{
    bool is_whole = walk->depth > 0 && (state == WALK_AT_THREAD_START || state == WALK_AT_COROUTINE_START);
    if (is_whole && !walk->has_inferred)
        return walk->depth;
    if (walk->depth == walk->capacity) {
        walk->depth--;
        is_whole = false;
    }
    walk->frames[walk->depth++] = is_whole ? CODE_INFERRED : CODE_TRUNCATED;
    return walk->depth;
}

/* A sample of the profiler's own work is that one frame. */
static inline size_t walk_as_sample(struct walk *walk, size_t depth)
{
    if (!walk->met_overhead)
        return depth;
    walk->frames[0] = CODE_OVERHEAD;
    return 1;
}
