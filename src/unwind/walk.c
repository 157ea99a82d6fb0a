#include "unwind/walk.h"

#include "unwind/trail.h"

/* Simple rules always move up the stack. Others can go round in a circle, if the unwind data is wrong. */
#define ODD_STEPS_MAX 65536

#define SP_AND_FP (REGISTER_BIT(CPU_SP) | REGISTER_BIT(CPU_FP))
#define UNLIKELY(condition) __builtin_expect(!!(condition), false)

/* The few registers of the inner loop, which the compiler keeps in the CPU's own. */
struct walk_registers {
    uintptr_t address;
    uintptr_t sp;
    uintptr_t fp;
};

static inline bool step_in_place(const struct stack *stack, struct rule rule, struct walk_registers *at)
{
    uintptr_t cfa = (rule.kind == RULE_FROM_FP ? at->fp : at->sp) + (uintptr_t)rule.cfa_offset;
    /* Without a link register, the call itself pushes the return address, and rules are simple only if it is there. */
    uintptr_t saved_pc = cfa + (uintptr_t)(CPU_HAS_LINK_REGISTER ? rule.return_index : -1) * sizeof cfa;
    uintptr_t saved_fp = cfa + (uintptr_t)rule.fp_index * sizeof cfa;
    if (UNLIKELY(cfa <= at->sp || (CPU_HAS_LINK_REGISTER && rule.return_index == 0) || !stack_covers(stack, saved_pc)))
        return false;
    if (rule.fp_index != 0) {
        if (UNLIKELY(!stack_covers(stack, saved_fp)))
            return false;
        at->fp = stack_load(saved_fp);
    }
    at->address = cpu_strip_signature(stack_load(saved_pc)) - 1;
    at->sp = cfa;
    return true;
}

static void move_to(struct walk *walk, struct walk_registers at, size_t steps)
{
    walk->lag += steps;
    walk->quick.pc = at.address + 1;
    walk->quick.is_interrupted = false;
    walk->quick.known = SP_AND_FP;
    walk->quick.registers[CPU_SP] = at.sp;
    walk->quick.registers[CPU_FP] = at.fp;
}

/* A trail while it is being laid. */
struct tracks {
    struct trail *trail;
    uintptr_t first_sp;
    uintptr_t fp_place; /* where the present fp was read; 0 for the register itself */
    size_t count;
};

static inline void add_word(struct tracks *tracks, uintptr_t place)
{
    uintptr_t offset = place - tracks->first_sp;
    if (UNLIKELY(tracks->count >= TRAIL_WORDS || offset > UINT32_MAX)) {
        tracks->count = TRAIL_WORDS + 1;
        return;
    }
    tracks->trail->words[tracks->count++] = (struct trail_word){stack_load(place), (uint32_t)offset};
    tracks->trail->reach = (uint32_t)offset > tracks->trail->reach ? (uint32_t)offset : tracks->trail->reach;
}

/* After a step to `cfa`. Most code keeps other things in fp, so that counts only where a rule has used it. */
static inline void add_step(struct tracks *tracks, struct rule rule, uintptr_t cfa)
{
    if (rule.kind == RULE_FROM_FP && tracks->fp_place)
        add_word(tracks, tracks->fp_place);
    else if (rule.kind == RULE_FROM_FP)
        tracks->trail->uses_fp = true;
    add_word(tracks, cfa + (uintptr_t)(CPU_HAS_LINK_REGISTER ? rule.return_index : -1) * sizeof cfa);
    if (rule.fp_index != 0)
        tracks->fp_place = cfa + (uintptr_t)rule.fp_index * sizeof cfa;
}

/* Nearly all the work: cached, simple rules on a stack known to be readable. It stops at anything else. */
static inline __attribute__((always_inline)) enum walk_state
run_through_cache(struct walk *walk, const struct frame_state *from, struct tracks *tracks)
{
    struct walk_registers at = {frame_address(from), from->registers[CPU_SP], from->registers[CPU_FP]};
    const struct stack stack = walk->unwinder.stack;
    code_id *next = walk->frames + walk->depth;
    const code_id *end = walk->frames + walk->capacity;
    enum walk_state state = WALK_GOING;
    size_t steps = 0;
    for (struct rule rule; next < end && unwinder_enter(&walk->unwinder, at.address); steps++) {
        code_id code = at.address + walk->unwinder.mapping.to_code;
        if (UNLIKELY(!rule_cache_find_in(rule_cache_set(at.address + walk->unwinder.to_set), code, &rule)))
            break;
        if (UNLIKELY(rule.kind > RULE_FROM_FP)) {
            if (rule.kind == RULE_END) {
                *next++ = code;
                state = WALK_AT_THREAD_START;
            }
            break;
        }
        if (UNLIKELY(!step_in_place(&stack, rule, &at)))
            break;
        if (tracks)
            add_step(tracks, rule, at.sp);
        if (UNLIKELY(rule.is_hidden))
            walk->met_overhead |= rule.is_overhead;
        else
            *next++ = code;
    }
    walk->depth = (size_t)(next - walk->frames);
    if (steps > 0)
        move_to(walk, at, steps);
    return state;
}

bool walk_catch_up(struct walk *walk)
{
    for (code_id code; walk->lag > 0; walk->lag--)
        if (!step_fully(&walk->unwinder, unwinder_rule(&walk->unwinder, frame_address(&walk->full), &code),
                        &walk->full))
            return false;
    return true;
}

enum walk_state walk_step(struct walk *walk, struct rule rule)
{
    if (rule.kind == RULE_END)
        return WALK_AT_THREAD_START;
    if (rule.kind == RULE_CONTEXT)
        return WALK_AT_COROUTINE_START;
    if (rule.kind > RULE_FROM_FP && ++walk->odd_steps > ODD_STEPS_MAX)
        return WALK_LOST;
    if (walk->lag == 0)
        walk->quick = walk->full;
    if (step_quickly(&walk->unwinder, rule, &walk->quick)) {
        walk->lag++;
        return WALK_GOING;
    }
    bool has_stepped =
        rule.kind == RULE_COMPLEX && walk_catch_up(walk) && step_fully(&walk->unwinder, rule, &walk->full);
    return has_stepped ? WALK_GOING : WALK_LOST;
}

__attribute__((noinline)) static enum walk_state take_any_step(struct walk *walk)
{
    const struct frame_state *frame = walk_frame(walk);
    code_id code = 0;
    struct rule rule = unwinder_rule(&walk->unwinder, frame_address(frame), &code);
    /* A return address that is not code is more likely rubbish than a caller. */
    if (rule.kind == RULE_NOT_CODE && !frame->is_interrupted)
        return WALK_LOST;
    if (walk->depth == walk->capacity)
        return WALK_TOO_DEEP;
    walk->met_overhead |= rule.is_overhead;
    if (!rule.is_hidden)
        walk->frames[walk->depth++] = code + rule.is_entry;
    return walk_step(walk, rule);
}

enum walk_state walk_run(struct walk *walk)
{
    enum walk_state state = WALK_GOING;
    while (state == WALK_GOING) {
        const struct frame_state *frame = walk_frame(walk);
        if (frame->known & REGISTER_BIT(CPU_FP))
            state = run_through_cache(walk, frame, NULL);
        if (state == WALK_GOING)
            state = take_any_step(walk);
    }
    return state;
}

enum walk_state walk_run_with_trail(struct walk *walk, struct trail *trail)
{
    struct tracks tracks = {.trail = trail, .first_sp = walk->full.registers[CPU_SP]};
    trail->fp = walk->full.registers[CPU_FP];
    trail->uses_fp = false;
    trail->reach = 0;
    enum walk_state state = run_through_cache(walk, &walk->full, &tracks);
    trail->count = (uint16_t)tracks.count;
    trail->sp = state == WALK_AT_THREAD_START && tracks.count <= TRAIL_WORDS ? tracks.first_sp : 0;
    return state;
}
