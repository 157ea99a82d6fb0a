#include "collectors/caller_entry.h"

HOT_TLS bool caller_was_deep;

OVERHEAD_CODE __attribute__((noinline)) struct stack_entry *deep_caller_entry(struct stack_table *table,
                                                                              struct stack_key key)
{
    code_id *frames = stack_buffer_claim();
    if (!frames)
        return stack_table_find(table, key, &(code_id){CODE_TRUNCATED}, 1);
    size_t depth = unwind_here(frames, STACK_MAX_FRAMES);
    struct stack_entry *entry = stack_table_find(table, key, frames, depth);
    stack_buffer_release(frames);
    /* Well under the limit, so that a thread near it does not often walk twice. */
    caller_was_deep = depth >= SHALLOW_FRAMES / 2;
    return entry;
}
