/* The stack of the program's call into a hook. */
#pragma once
#include "process/thread_registry.h"
#include "runtime/stack_table.h"
#include "unwind/unwind.h"

/* A stack under this depth is walked into the hook's own frame, which saves claiming a buffer. */
#define SHALLOW_FRAMES 64

extern HOT_TLS bool caller_was_deep;
struct stack_entry *deep_caller_entry(struct stack_table *table, struct stack_key key, code_id subject);

/*
 * The entry for the program's stack, thread and labels. Each of our frames above must be marked: see code.h. It is
 * inlined because those frames must be walked too. A nonzero `subject`, such as a lock, goes before the first frame.
 */
static inline __attribute__((always_inline)) struct stack_entry *caller_entry(struct stack_table *table, uint32_t kind,
                                                                              code_id subject)
{
    struct stack_key key = {thread_identity(), this_thread.labels, kind};
    code_id frames[SHALLOW_FRAMES];
    size_t first = subject != 0;
    frames[0] = subject;
    size_t depth = caller_was_deep ? SHALLOW_FRAMES : first + unwind_here(frames + first, SHALLOW_FRAMES - first);
    return depth < SHALLOW_FRAMES ? stack_table_find(table, key, frames, depth)
                                  : deep_caller_entry(table, key, subject);
}
