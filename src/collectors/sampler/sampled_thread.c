#include "collectors/sampler/sampled_thread.h"

#include <stddef.h>
#include <unistd.h>

struct sampled_thread *sampled_threads;
atomic_size_t sampled_thread_limit;

static HOT_TLS pid_t remembered_tid;
static HOT_TLS struct sampled_thread *remembered_record;

pid_t own_tid(void)
{
    if (remembered_tid == 0)
        remembered_tid = gettid();
    return remembered_tid;
}

void forget_own_tid(void)
{
    remembered_tid = 0;
}

struct sampled_thread *sampled_thread_find(pid_t tid)
{
    for (size_t index = 0, limit = sampled_thread_limit; index < limit; index++)
        if (sampled_threads[index].tid == tid)
            return &sampled_threads[index];
    return NULL;
}

struct sampled_thread *sampled_thread_own(void)
{
    struct sampled_thread *record = remembered_record;
    if (!record || record->tid != own_tid())
        remembered_record = record = sampled_thread_find(own_tid());
    return record;
}
