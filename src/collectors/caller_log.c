#include "collectors/caller_log.h"

#include "base/error.h"
#include "collectors/stacks.h"
#include "process/thread_events.h"
#include "unwind/unwind.h"

void caller_log_prepare(struct caller_log *log, const struct collector_settings *settings, size_t max_memory)
{
    /* Only so that a thread's name is taken again as it ends: it is often named after its first allocation. */
    static const struct thread_listener nobody;
    thread_events_listen(&nobody);
    unwind_prepare();
    log->follows_one_thread = settings->threads == PROF_THREADS_CURRENT;
    log->max_memory = max_memory;
}

prof_status caller_log_open(struct caller_log *log, const struct collector_settings *settings, size_t max_memory)
{
    caller_log_prepare(log, settings, max_memory);
    log->table = stack_table_create(max_memory);
    return log->table ? PROF_OK : fail_no_memory();
}

void caller_log_resume(struct caller_log *log, bool new_pass)
{
    if (log->follows_one_thread && (new_pass || !log->only_thread))
        log->only_thread = thread_self();
}

struct caller_snapshot caller_log_snapshot(struct caller_log *log, struct rcu_ptr *ptr, bool reset)
{
    struct stack_table *fresh = reset ? stack_table_create(log->max_memory) : NULL;
    if (!fresh)
        return (struct caller_snapshot){.table = log->table, .is_reset = reset};
    struct stack_table *finished = atomic_exchange(&log->table, fresh);
    return (struct caller_snapshot){.table = finished, .is_reset = true, .is_ours = rcu_synchronize(ptr)};
}

void send_value(struct raw_sink *sink, const struct stack_entry *entry, raw_node *node, prof_metric metric,
                uint64_t value)
{
    if (value == 0)
        return;
    if (*node == RAW_ROOT)
        *node = send_stack(sink, entry);
    sink->add(sink, *node, (struct raw_context){.thread = entry->key.thread, .labels = entry->key.labels}, metric,
              value);
}

bool has_overflowed(struct stack_table *table, size_t value)
{
    for (const struct stack_entry *entry = stack_table_newest(table); entry; entry = entry->older)
        if (entry->frames[0] == CODE_OVERFLOW && entry->values[value])
            return true;
    return false;
}
