/* Walks of another thread's stack. */
#include <errno.h>

#include "unwind/call_site.h"
#include "unwind/frame_search.h"
#include "unwind/infer.h"
#include "unwind/proc_memory.h"
#include "unwind/unwind.h"

/* Once found, the frame pointer stays known: every function that changes it saves it first. */
static enum walk_state resume_with_frame_pointer(struct walk *walk)
{
    struct frame_state frame = *walk_frame(walk);
    struct rule rule = walk_rule(walk);
    if ((frame.known & REGISTER_BIT(CPU_FP)) || (rule.kind != RULE_FROM_FP && rule.kind != RULE_COMPLEX) ||
        !find_frame_pointer(&walk->unwinder, &frame, &walk->has_inferred))
        return WALK_LOST;
    walk_move_to(walk, &frame);
    enum walk_state state = walk_step(walk, rule);
    return state == WALK_GOING ? walk_run(walk) : state;
}

size_t unwind_blocked(uintptr_t pc, uintptr_t sp, code_id *frames, size_t capacity)
{
    int saved_errno = errno;
    struct proc_memory proc;
    proc_memory_open(&proc);
    struct walk walk;
    walk_begin(&walk, (struct stack){.memory = &proc.memory}, frames, capacity);
    walk.unwinder.modules = &proc.memory;
    walk.full = (struct frame_state){.pc = pc, .is_interrupted = true, .known = REGISTER_BIT(CPU_SP)};
    walk.full.registers[CPU_SP] = sp;

    enum walk_state state = walk_run(&walk);
    if (state == WALK_LOST)
        state = resume_with_frame_pointer(&walk);
    if (state == WALK_LOST)
        state = walk_infer(&walk);
    proc_memory_close(&proc);
    errno = saved_errno;
    return walk_finish(&walk, state);
}

code_id unwind_callee(uintptr_t return_address)
{
    int saved_errno = errno;
    struct proc_memory proc;
    proc_memory_open(&proc);
    struct unwinder unwinder = {.stack = {.memory = &proc.memory}, .modules = &proc.memory};
    uintptr_t target = call_target(&unwinder, return_address);
    code_id code = target != 0 && unwinder_enter(&unwinder, target) ? target + unwinder.mapping.to_code : 0;
    proc_memory_close(&proc);
    errno = saved_errno;
    return code;
}
