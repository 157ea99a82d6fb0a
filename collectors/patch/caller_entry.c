#include "collectors/patch/caller_log.h"
#include "runtime/unwind/unwind.h"

/* A stack up to this deep fits in our own frame, which saves claiming a buffer. */
#define SHALLOW_FRAMES 64

static HOT_TLS bool was_deep;

OVERHEAD_CODE __attribute__((noinline)) static struct stack_entry *deep_entry(struct stack_table *table,
                                                                              struct stack_key key)
{
    code_id *frames = stack_buffer_claim();
    if (!frames)
        return stack_table_find(table, key, &(code_id){CODE_TRUNCATED}, 1);
    size_t depth = unwind_here(frames, STACK_MAX_FRAMES);
    struct stack_entry *entry = stack_table_find(table, key, frames, depth);
    stack_buffer_release(frames);
    was_deep = depth >= SHALLOW_FRAMES / 2;
    return entry;
}

OVERHEAD_CODE struct stack_entry *caller_entry(struct stack_table *table)
{
    struct stack_key key = {.thread = thread_identity(), .labels = this_thread.labels};
    code_id frames[SHALLOW_FRAMES];
    size_t depth = was_deep ? SHALLOW_FRAMES : unwind_here(frames, SHALLOW_FRAMES);
    return depth < SHALLOW_FRAMES ? stack_table_find(table, key, frames, depth) : deep_entry(table, key);
}
