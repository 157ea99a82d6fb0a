/* Walks of another thread's stack. */
#include <errno.h>

#include "runtime/unwind/copier.h"
#include "runtime/unwind/unwind.h"
#include "runtime/unwind/walk.h"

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
    copier_close(&copier);
    errno = saved_errno;
    return walk_finish(&walk, state);
}
