#include "collectors/locks/recording.h"

#include <errno.h>

#include "base/array.h"
#include "collectors/caller_entry.h"
#include "runtime/random.h"
#include "unwind/modules.h"

/* Globals have names worth keeping, so they are still told apart when others no longer are. */
#define MOST_NAMED 256
#define MOST_NAMED_WITH_GLOBALS 768

struct rcu_ptr locks_rcu;

OVERHEAD_CODE code_id lock_name(struct locks_recording *recording, const void *lock)
{
    int saved_errno = errno;
    code_id name = code_at((uintptr_t)lock);
    errno = saved_errno;
    unsigned most = code_module(name) == MODULE_NONE ? MOST_NAMED : MOST_NAMED_WITH_GLOBALS;
    for (uint64_t first = mix_bits(name), step = 0; step < ARRAY_LENGTH(recording->named); step++) {
        _Atomic code_id *slot = &recording->named[(first + step) % ARRAY_LENGTH(recording->named)];
        code_id known = *slot;
        if (!known && recording->named_count >= most)
            break;
        if (!known && atomic_compare_exchange_strong(slot, &known, name))
            recording->named_count++;
        if (!known || known == name)
            return name;
    }
    return CODE_OTHER_LOCKS;
}

void lock_names_forget(struct locks_recording *recording)
{
    for (size_t index = 0; index < ARRAY_LENGTH(recording->named); index++)
        atomic_store_explicit(&recording->named[index], 0, memory_order_relaxed);
    recording->named_count = 0;
}

OVERHEAD_CODE struct stack_entry *lock_caller_entry(struct locks_recording *recording, code_id name)
{
    int saved_errno = errno;
    profiler_enter();
    struct stack_entry *entry = caller_entry(recording->log.table, 0, name);
    profiler_leave();
    errno = saved_errno;
    return entry;
}

OVERHEAD_CODE struct stack_entry *lock_marker_entry(struct locks_recording *recording, code_id name, code_id marker)
{
    int saved_errno = errno;
    struct stack_entry *entry =
        stack_table_find(recording->log.table, (struct stack_key){0}, (code_id[]){name, marker}, 2);
    errno = saved_errno;
    return entry;
}
