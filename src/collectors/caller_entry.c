#include "collectors/caller_entry.h"

HOT_TLS bool caller_was_deep;

OVERHEAD_CODE __attribute__((noinline)) struct stack_entry *deep_caller_entry(struct stack_table *table,
                                                                              struct stack_key key, code_id subject)
{
    code_id *frames = stack_buffer_claim();
    size_t first = subject != 0;
    if (!frames)
        return stack_table_find(table, key, (code_id[]){subject, CODE_TRUNCATED} + !first, first + 1);
    frames[0] = subject;
    size_t depth = first + unwind_here(frames + first, STACK_MAX_FRAMES - first);
    struct stack_entry *entry = stack_table_find(table, key, frames, depth);
    stack_buffer_release(frames);
    /* Well under the limit, so that a thread near it does not often walk twice. */
    caller_was_deep = depth >= SHALLOW_FRAMES / 2;
    return entry;
}
