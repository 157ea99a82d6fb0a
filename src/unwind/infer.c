/* Each frame is left by its unwind data, or else by its epilogue, or else by its frame pointer. */
#include "unwind/infer.h"

#include "unwind/call_site.h"
#include "unwind/epilogue.h"
#include "unwind/expression.h"

#define FRAME_BYTES_MAX ((uintptr_t)8 << 20)
#define NEARBY_BYTES ((uintptr_t)32 << 10)
#define SCANNED_WORDS 256
#define STACK_SWITCHES_MAX 16
#define STEPS_MAX 65536
#define REPLAYED_FRAMES_MAX 8

/* A stack that is too deep to record is believed once this many more frames have held. */
#define UNRECORDED_FRAMES_MAX 32

#define OWN_FRAME __attribute__((noinline))

/* The frame that is being left. */
struct callee {
    struct walk *walk;
    struct unwinder *unwinder;
    struct frame_state frame;
    bool has_unwind_data;
    bool is_go;
    bool has_guessed; /* some frame so far was left otherwise than by unwind data or a plain return */
    size_t stack_switches;
};

static bool follows_call_in_module(struct unwinder *unwinder, uintptr_t word)
{
    return word >= PAGE_BYTES && unwinder_enter(unwinder, word - 1) && follows_call(unwinder, word);
}

/* One return address is allowed for, since a fibre's saved registers may lie just above its stack. */
static bool has_frames_above(struct unwinder *unwinder, uintptr_t sp)
{
    size_t found = 0;
    for (uintptr_t at = sp, word; at < sp + SCANNED_WORDS * sizeof word && found < 2; at += sizeof word) {
        if (!stack_read(&unwinder->stack, at, &word))
            return unwinder->stack.is_partial;
        found += follows_call_in_module(unwinder, cpu_strip_signature(word));
    }
    return found >= 2;
}

static bool ends_frame_pointer_chain(const struct callee *callee, const struct frame_state *frame)
{
    uintptr_t fp = 0;
    return callee->is_go && frame_get(frame, CPU_FP, &fp) && fp == 0;
}

/* Whoever made the fibre put this there: zero, a function that ends the fibre, or whatever the memory held. */
OWN_FRAME static bool is_planted(const struct callee *callee, const struct frame_state *caller)
{
    struct covered_function function;
    if (follows_call(callee->unwinder, caller->pc))
        return false;
    bool is_usual =
        caller->pc == 0 || (function_find(callee->unwinder, caller->pc, &function) && function.fde.start == caller->pc);
    /* An inferred frame may have led to the wrong word. */
    return (is_usual && callee->has_unwind_data && !callee->walk->has_inferred) ||
           ends_frame_pointer_chain(callee, caller) || !has_frames_above(callee->unwinder, caller->registers[CPU_SP]);
}

static bool is_above(const struct frame_state *caller, const struct frame_state *frame)
{
    uintptr_t size = caller->registers[CPU_SP] - frame->registers[CPU_SP];
    return size <= FRAME_BYTES_MAX && (size > 0 || frame->is_interrupted);
}

static enum walk_state try_caller(struct callee *callee, const struct frame_state *caller)
{
    if (!is_above(caller, &callee->frame) && (!callee->is_go || ++callee->stack_switches > STACK_SWITCHES_MAX))
        return WALK_LOST;
    if (judge_caller(callee->unwinder, caller, frame_address(&callee->frame)) == VERDICT_NO)
        return WALK_LOST;
    walk_move_to(callee->walk, caller);
    callee->walk->has_inferred = true;
    return WALK_GOING;
}

static enum walk_state try_caller_or_end(struct callee *callee, const struct frame_state *caller)
{
    if (try_caller(callee, caller) == WALK_GOING)
        return WALK_GOING;
    return is_above(caller, &callee->frame) && is_planted(callee, caller) ? WALK_AT_COROUTINE_START : WALK_LOST;
}

static struct rule rule_at(struct unwinder *unwinder, uintptr_t address)
{
    return unwinder_rule(unwinder, address, &(code_id){0});
}

/*
 * If the epilogue is not what it seems, the word is at the bottom of a frame. On x86-64, compiled code keeps that
 * aligned in a way that no return address is, live or stale. Go's does not, and a link register has no such sign.
 */
static bool can_rely_on_doubtful(const struct callee *callee, const struct frame_state *caller)
{
    return !CPU_HAS_LINK_REGISTER && !callee->is_go && caller->registers[CPU_SP] % 16 == 0;
}

/* Whether the frame pointer is that of a compiled function that `word` returns to, with `sp`. */
OWN_FRAME static bool owns_frame_pointer(struct unwinder *unwinder, uintptr_t word, uintptr_t sp, uintptr_t fp)
{
    struct covered_function function;
    struct frame_size size;
    if (!follows_call_in_module(unwinder, word))
        return false;
    struct rule rule = rule_at(unwinder, word - 1);
    if (rule.kind == RULE_FROM_SP && CPU_HAS_LINK_REGISTER) /* where unwind data goes by sp even so */
        return rule.fp_index != 0 && fp == sp + (uintptr_t)rule.cfa_offset + (uintptr_t)rule.fp_index * sizeof fp;
    return rule.kind == RULE_FROM_FP && function_find(unwinder, word - 1, &function) &&
           function_measure_frame(&function, word - 1, &size) && fp - sp >= size.least &&
           (size.is_variable || fp - sp <= size.least + FRAME_PADDING_MAX);
}

/* Code that sets no frame pointer keeps its caller's, and to follow that would skip the caller. */
static bool has_callers_frame_pointer(const struct callee *callee, uintptr_t fp)
{
    uintptr_t sp = callee->frame.registers[CPU_SP];
    uintptr_t word = 0;
    if (CPU_HAS_LINK_REGISTER && frame_get(&callee->frame, CPU_RETURN, &word) &&
        owns_frame_pointer(callee->unwinder, cpu_strip_signature(word), sp, fp))
        return true;
    for (uintptr_t at = sp; at < fp && at < sp + SCANNED_WORDS * sizeof word; at += sizeof word)
        if (stack_read(&callee->unwinder->stack, at, &word) &&
            owns_frame_pointer(callee->unwinder, cpu_strip_signature(word), at + sizeof word, fp))
            return true;
    return false;
}

/* With a link register, the frame record may be anywhere in its frame. The caller's own record then shows its sp. */
static void find_callers_sp(struct unwinder *unwinder, struct frame_state *caller)
{
    struct rule rule = rule_at(unwinder, frame_address(caller));
    if (rule.kind == RULE_FROM_SP && rule.fp_index != 0)
        caller->registers[CPU_SP] =
            caller->registers[CPU_FP] - (uintptr_t)rule.fp_index * sizeof(uintptr_t) - (uintptr_t)rule.cfa_offset;
    else
        caller->known &= ~REGISTER_BIT(CPU_SP);
}

/* A frame pointer points at its caller's, with the return address above that. */
static bool read_frame_record(const struct callee *callee, struct frame_state *caller)
{
    struct stack *stack = &callee->unwinder->stack;
    uintptr_t fp = 0;
    *caller = (struct frame_state){.known = REGISTER_BIT(CPU_SP) | REGISTER_BIT(CPU_FP)};
    if (!frame_get(&callee->frame, CPU_FP, &fp) || fp % sizeof fp != 0 ||
        !stack_read(stack, fp, &caller->registers[CPU_FP]) || !stack_read(stack, fp + sizeof fp, &caller->pc))
        return false;
    caller->pc = cpu_strip_signature(caller->pc);
    caller->registers[CPU_SP] = fp + 2 * sizeof fp;
    if (CPU_HAS_LINK_REGISTER)
        find_callers_sp(callee->unwinder, caller);
    return callee->is_go || (fp >= callee->frame.registers[CPU_SP] && !has_callers_frame_pointer(callee, fp));
}

/* A frame pointer may be rubbish, so only a zero beside it vouches for the end of the stack. */
OWN_FRAME static enum walk_state leave_by_frame_pointer(struct callee *callee)
{
    struct frame_state caller;
    if (!read_frame_record(callee, &caller))
        return WALK_LOST;
    bool is_outermost = caller.registers[CPU_FP] == 0 && caller.pc != 0;
    return is_outermost ? try_caller_or_end(callee, &caller) : try_caller(callee, &caller);
}

static bool find_epilogue(struct callee *callee, struct epilogue *epilogue, struct frame_state *caller)
{
    struct module_view module = unwinder_view(callee->unwinder, frame_address(&callee->frame));
    callee->is_go = module.layout->is_go && !callee->has_unwind_data;
    epilogue_find(&module, &callee->frame, epilogue);
    return epilogue_apply(epilogue, &callee->unwinder->stack, &callee->frame, caller);
}

/*
 * Unwind data that leads to no caller is wrong, unless it is that of a fibre's first function. `by_data` is where it
 * led, or NULL. A frame pointer that is rubbish may also lead to a zero, but hardly to one nearby.
 */
OWN_FRAME static enum walk_state check_unwind_data(struct callee *callee, struct rule rule,
                                                   const struct frame_state *by_data)
{
    struct epilogue epilogue;
    struct frame_state caller;
    uintptr_t sp = by_data ? by_data->registers[CPU_SP] : 0;
    bool has_return = find_epilogue(callee, &epilogue, &caller) && epilogue.kind == EPILOGUE_FOUND;
    bool is_sound = has_return ? by_data && caller.pc == by_data->pc
                               : rule.kind == RULE_FROM_SP || sp - callee->frame.registers[CPU_SP] <= NEARBY_BYTES;
    if (by_data && is_sound && is_planted(callee, by_data))
        return WALK_AT_COROUTINE_START;
    return has_return ? try_caller(callee, &caller) : WALK_LOST;
}

/* The code that starts a fibre has nothing to return to. */
static bool is_trampoline(const struct callee *callee, const struct epilogue *epilogue)
{
    bool never_returns = epilogue->kind <= EPILOGUE_AFTER_CALL && !callee->frame.is_interrupted;
    return ends_frame_pointer_chain(callee, &callee->frame) ||
           (never_returns && !has_frames_above(callee->unwinder, callee->frame.registers[CPU_SP]));
}

OWN_FRAME static enum walk_state leave_by_code(struct callee *callee)
{
    struct epilogue epilogue;
    struct frame_state caller;
    bool has_return = find_epilogue(callee, &epilogue, &caller);
    enum walk_state state = WALK_LOST;
    if (has_return && epilogue.kind == EPILOGUE_FOUND)
        state = try_caller_or_end(callee, &caller);
    else if (has_return && can_rely_on_doubtful(callee, &caller))
        state = try_caller(callee, &caller);
    callee->has_guessed |= state != WALK_GOING || epilogue.kind != EPILOGUE_FOUND;
    if (state == WALK_LOST && !epilogue.lacks_frame_pointer)
        state = leave_by_frame_pointer(callee);
    /* Go starts its threads in a function without a frame. */
    if (state == WALK_LOST && callee->is_go && has_return && epilogue.kind == EPILOGUE_AFTER_CALL)
        state = try_caller(callee, &caller);
    if (state == WALK_LOST && is_trampoline(callee, &epilogue))
        state = WALK_AT_COROUTINE_START;
    callee->walk->has_inferred |= state != WALK_LOST;
    return state;
}

static enum walk_state leave(struct callee *callee)
{
    struct walk *walk = callee->walk;
    struct rule rule = walk_rule(walk);
    callee->has_unwind_data = rule.kind < RULE_MISSING;
    callee->is_go = false;
    if (rule.kind == RULE_NOT_CODE)
        return WALK_LOST;
    /* Assembly may keep its caller's sp in any register. It calls little, so few frames need a second, full step. */
    if (!callee->has_unwind_data && walk->lag <= REPLAYED_FRAMES_MAX && !walk_catch_up(walk))
        return WALK_LOST;
    callee->frame = *walk_frame(walk);
    if (!callee->has_unwind_data)
        return leave_by_code(callee);

    enum walk_state state = walk_step(walk, rule);
    if (state != WALK_GOING)
        return state == WALK_LOST ? check_unwind_data(callee, rule, NULL) : state;
    if (judge_caller(callee->unwinder, walk_frame(walk), frame_address(&callee->frame)) != VERDICT_NO)
        return WALK_GOING;
    return check_unwind_data(callee, rule, walk_frame(walk));
}

/* The current frame has been recorded. `*sound_depth` follows the depth until the first guess. */
static enum walk_state run_with_checks(struct walk *walk, size_t *sound_depth)
{
    struct callee callee = {.walk = walk, .unwinder = &walk->unwinder};
    size_t unrecorded = 0;
    for (size_t steps = 0; steps < STEPS_MAX; steps++) {
        *sound_depth = callee.has_guessed ? *sound_depth : walk->depth;
        enum walk_state state = leave(&callee);
        if (state != WALK_GOING)
            return state != WALK_LOST && unrecorded > 0 ? WALK_TOO_DEEP : state;
        code_id code = 0;
        struct rule rule = unwinder_rule(&walk->unwinder, frame_address(walk_frame(walk)), &code);
        walk->met_overhead |= rule.is_overhead;
        if (rule.is_hidden)
            continue;
        if (walk->depth < walk->capacity)
            walk->frames[walk->depth++] = code + rule.is_entry;
        else if (++unrecorded == UNRECORDED_FRAMES_MAX)
            return WALK_TOO_DEEP;
    }
    return WALK_LOST;
}

/* Takes back the last step, by repeating those before it. False if that leads to another frame that no call explains.
 */
OWN_FRAME static bool step_back(struct walk *walk)
{
    if (walk->lag == 0)
        return false;
    walk->quick = walk->full;
    for (size_t step = 1; step < walk->lag; step++)
        if (!step_quickly(&walk->unwinder, rule_at(&walk->unwinder, frame_address(&walk->quick)), &walk->quick))
            return false;
    walk->lag--;
    return walk->quick.is_interrupted || follows_call(&walk->unwinder, walk->quick.pc);
}

enum walk_state walk_infer(struct walk *walk)
{
    const struct frame_state *frame = walk_frame(walk);
    struct rule rule = walk_rule(walk);
    /* Unwind data that gives no true return address is wrong, or is that of a fibre's first function. */
    if (!frame->is_interrupted && !rule.is_entry && !follows_call(&walk->unwinder, frame->pc)) {
        walk->depth -= rule.kind != RULE_NOT_CODE && !rule.is_hidden && walk->depth > 0;
        if (!step_back(walk))
            return WALK_LOST;
    }
    size_t proven_depth = walk->depth, sound_depth = proven_depth;
    bool met_overhead = walk->met_overhead;
    enum walk_state state = run_with_checks(walk, &sound_depth);
    if (state == WALK_LOST) {
        /* Static programs may have no unwind data at all, and an outermost function that never returns. */
        walk->depth = memory_is_foreign(walk->unwinder.modules) ? sound_depth : proven_depth;
        walk->has_inferred = walk->depth > proven_depth;
        walk->met_overhead = met_overhead;
    }
    return state;
}
