#include "collectors/patch/caller_log.h"
#include "runtime/unwind/unwind.h"

OVERHEAD_CODE struct stack_entry *caller_entry(struct stack_table *table)
{
    struct stack_key key = {.thread = thread_identity(), .labels = this_thread.labels};
    code_id *frames = stack_buffer_claim();
    if (!frames)
        return stack_table_find(table, key, &(code_id){CODE_TRUNCATED}, 1);
    struct stack_entry *entry = stack_table_find(table, key, frames, unwind_here(frames, STACK_MAX_FRAMES));
    stack_buffer_release(frames);
    return entry;
}
