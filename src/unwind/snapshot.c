/* Walks of a copy of a stack. Its libraries may have been unloaded since, so they are read through /proc. */
#include <errno.h>
#include <string.h>

#include "unwind/infer.h"
#include "unwind/proc_memory.h"
#include "unwind/unwind.h"

/* A read that lies further past the copy's end is taken for a wrong guess. */
#define LARGEST_FRAME ((uintptr_t)8 << 20)

struct stack_copy {
    struct memory memory;
    const struct stack_snapshot *snapshot;
    uintptr_t sp;
    bool has_run_out;
};

static bool read_copy(struct memory *memory, uintptr_t address, void *to, size_t size)
{
    struct stack_copy *copy = (struct stack_copy *)memory;
    uintptr_t offset = address - copy->sp;
    if (offset > copy->snapshot->stack_size || size > copy->snapshot->stack_size - offset) {
        copy->has_run_out |= offset < LARGEST_FRAME;
        return false;
    }
    memcpy(to, (const uint8_t *)copy->snapshot->stack + offset, size);
    return true;
}

size_t unwind_snapshot_through(const struct stack_snapshot *snapshot, struct memory *memory, code_id *frames,
                               size_t capacity, bool *has_run_out)
{
    struct stack_copy copy = {{.copy = read_copy}, snapshot, snapshot->registers[cpu_perf_index(CPU_SP)], false};
    struct walk walk;
    walk_begin(&walk, (struct stack){.memory = &copy.memory, .is_partial = true}, frames, capacity);
    walk.unwinder.modules = memory;
    walk.full = (struct frame_state){snapshot->registers[cpu_perf_pc_index()], true, ALL_REGISTERS, {0}};
    for (unsigned number = 0; number < CPU_REGISTERS; number++)
        walk.full.registers[number] = snapshot->registers[cpu_perf_index(number)];

    enum walk_state state = walk_run(&walk);
    *has_run_out = copy.has_run_out; /* before inference, which looks further than there is stack */
    size_t depth = walk_finish(&walk, state == WALK_LOST ? walk_infer(&walk) : state);
    if (frames[depth - 1] == CODE_TRUNCATED && memory_is_foreign(memory) && walk.has_inferred && depth < capacity)
        frames[depth++] = CODE_INFERRED;
    return walk_as_sample(&walk, depth);
}

size_t unwind_snapshot(const struct stack_snapshot *snapshot, code_id *frames, size_t capacity)
{
    int saved_errno = errno;
    struct proc_memory proc;
    proc_memory_open(&proc);
    size_t depth = unwind_snapshot_through(snapshot, &proc.memory, frames, capacity, &(bool){false});
    proc_memory_close(&proc);
    errno = saved_errno;
    return depth;
}
