/* Walks of another thread's stack. */
#include <errno.h>

#include "unwind/copier.h"
#include "unwind/frame_search.h"
#include "unwind/unwind.h"
#include "unwind/walk.h"

/* Once found, the frame pointer stays known: every function that changes it saves it first. */
static enum walk_state resume_with_frame_pointer(struct walk *walk)
{
    struct frame frame = *walk_frame(walk);
    struct rule rule = walk_rule(walk);
    if ((frame.known & REGISTER_BIT(CPU_FP)) || (rule.kind != RULE_FROM_FP && rule.kind != RULE_COMPLEX) ||
        !find_frame_pointer(&walk->reader, &frame))
        return WALK_LOST;
    walk->full = frame;
    walk->lag = 0;
    enum walk_state state = walk_step(walk, rule);
    return state == WALK_GOING ? walk_run(walk) : state;
}

size_t unwind_blocked(uintptr_t pc, uintptr_t sp, code_id *frames, size_t capacity)
{
    int saved_errno = errno;
    struct copier copier;
    copier_open(&copier);
    struct walk walk;
    walk_begin(&walk, (struct stack){.copier = &copier.memory}, frames, capacity);
    walk.reader.modules = &copier.memory;
    walk.full = (struct frame){.pc = pc, .is_interrupted = true, .known = REGISTER_BIT(CPU_SP)};
    walk.full.registers[CPU_SP] = sp;

    enum walk_state state = walk_run(&walk);
    if (state == WALK_LOST)
        state = resume_with_frame_pointer(&walk);
    copier_close(&copier);
    errno = saved_errno;
    return walk_finish(&walk, state);
}
