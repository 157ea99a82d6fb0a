/* Walks of the calling thread's own stack. */
#include "unwind/unwind.h"
#include "unwind/call_site.h"

#include "unwind/infer.h"
#include "unwind/trail.h"

/* A macro, since the walk must start in a frame that outlasts it. */
#define START_HERE(walk)                       \
    do {                                       \
        CPU_CAPTURE(&(walk)->full);            \
        (walk)->full.is_interrupted = true;    \
        (walk)->full.known = CPU_CALLEE_SAVED; \
    } while (0)

static void learn_from_walk(const struct stack *known, uintptr_t first_sp, enum walk_state state)
{
    if (!stack_covers(known, first_sp) && state != WALK_AT_COROUTINE_START && state != WALK_LOST)
        stack_learn(first_sp);
}

static size_t walk_own_stack(struct walk *walk)
{
    uintptr_t sp = walk->full.registers[CPU_SP];
    struct stack known = walk->unwinder.stack;
    enum walk_state state = walk_run(walk);
    if (state == WALK_LOST)
        state = walk_infer(walk);
    learn_from_walk(&known, sp, state);
    return walk_finish(walk, state);
}

size_t unwind_signal(const ucontext_t *context, code_id *frames, size_t capacity)
{
    struct walk walk;
    walk_begin(&walk, stack_of_this_thread(), frames, capacity);
    for (unsigned number = 0; number < CPU_REGISTERS; number++)
        walk.full.registers[number] = stack_load((uintptr_t)context + cpu_context_offset(number));
    walk.full.pc = stack_load((uintptr_t)context + cpu_context_pc_offset());
    walk.full.is_interrupted = true;
    walk.full.known = ALL_REGISTERS;
    return walk_as_sample(&walk, walk_own_stack(&walk));
}

/* The walk starts in this very function, which its section hides. */
OVERHEAD_CODE __attribute__((noinline)) size_t unwind_here(code_id *frames, size_t capacity)
{
    struct walk walk;
    walk_begin(&walk, stack_of_this_thread(), frames, capacity);
    START_HERE(&walk);
    return walk_own_stack(&walk);
}

static inline bool is_on_trail(const struct walk *walk, const struct trail *trail)
{
    uintptr_t sp = walk->full.registers[CPU_SP];
    if (trail->sp != sp || (trail->uses_fp && trail->fp != walk->full.registers[CPU_FP]) ||
        !stack_covers(&walk->unwinder.stack, sp) || !stack_covers(&walk->unwinder.stack, sp + trail->reach))
        return false;
    for (const struct trail_word *word = trail->words; word < trail->words + trail->count; word++)
        if (stack_load(sp + word->offset) != word->value)
            return false;
    return true;
}

/* Other code may come to the addresses of a library that is unloaded. */
static bool has_lasting_code(const code_id *frames, size_t depth)
{
    for (size_t index = 0; index < depth; index++)
        if ((index == 0 || code_module(frames[index]) != code_module(frames[index - 1])) &&
            module_may_unload(code_module(frames[index])))
            return false;
    return true;
}

OVERHEAD_CODE __attribute__((noinline)) size_t unwind_here_by_trail(struct trail *trail, code_id *frames,
                                                                    size_t capacity)
{
    struct walk walk;
    walk_begin(&walk, stack_of_this_thread(), frames, capacity);
    START_HERE(&walk);
    if (is_on_trail(&walk, trail))
        return 0;
    if (walk_run_with_trail(&walk, trail) == WALK_GOING)
        return walk_own_stack(&walk);
    if (!has_lasting_code(frames, walk.depth))
        trail->sp = 0;
    return walk_finish(&walk, WALK_AT_THREAD_START);
}

static enum walk_state describe_and_leave(struct walk *walk, struct unwound_frame *shown)
{
    const struct frame_state *frame = walk_frame(walk);
    struct rule rule = walk_rule(walk);
    *shown = (struct unwound_frame){
        .pc = frame_address(frame) + rule.is_entry,
        .sp = frame->registers[CPU_SP],
        .signal = rule.kind == RULE_SIGNAL,
        .overhead = rule.is_overhead,
        .transparent = rule.is_hidden && !rule.is_overhead,
    };
    enum walk_state state = walk_step(walk, rule);
    if (state == WALK_GOING) {
        shown->cfa = walk_frame(walk)->registers[CPU_SP];
        shown->return_address = walk_frame(walk)->pc;
    }
    return state;
}

OVERHEAD_CODE __attribute__((noinline)) bool unwind_each(bool (*visit)(const struct unwound_frame *, void *),
                                                         void *argument)
{
    struct walk walk;
    walk_begin(&walk, stack_of_this_thread(), NULL, 0);
    START_HERE(&walk);
    uintptr_t sp = walk.full.registers[CPU_SP];
    struct stack known = walk.unwinder.stack;

    struct unwound_frame frame;
    enum walk_state state = describe_and_leave(&walk, &frame);
    bool wants_more = true;
    while (state == WALK_GOING && wants_more) {
        state = describe_and_leave(&walk, &frame);
        wants_more = visit(&frame, argument);
    }
    learn_from_walk(&known, sp, state);
    return state != WALK_LOST || !wants_more;
}

bool unwind_function_range(uintptr_t pc, uintptr_t *start, uintptr_t *end)
{
    struct unwinder unwinder = {0};
    struct module_view module = unwinder_view(&unwinder, pc);
    struct fde fde;
    if (module.layout->is_generated || !fde_find(&module, pc, &fde))
        return false;
    *start = fde.start;
    *end = fde.end;
    return true;
}

bool unwind_is_return_address(uintptr_t address)
{
    struct unwinder unwinder = {0};
    return unwind_function_range(address - 1, &(uintptr_t){0}, &(uintptr_t){0}) && follows_call(&unwinder, address);
}
