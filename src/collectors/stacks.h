/* Stacks on their way into a stack table, and out of it to a sink. */
#pragma once
#include "runtime/raw.h"
#include "runtime/stack_table.h"

/* Call it before sending a table's stacks. */
static inline void announce_stacks(struct raw_sink *sink, const struct stack_entry *newest)
{
    for (const struct stack_entry *entry = newest; entry; entry = entry->older)
        sink->expect(sink, entry->frames, entry->depth);
}

/* The node for an entry's leaf. */
static inline raw_node send_stack(struct raw_sink *sink, const struct stack_entry *entry)
{
    raw_node node = RAW_ROOT;
    for (size_t index = entry->depth; index-- > 0;)
        node = sink->instruction(sink, node, entry->frames[index]);
    return node;
}
