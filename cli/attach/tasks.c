#include "cli/attach/tasks.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"
#include "cli/result.h"
#include "model/sum.h"
#include "runtime/random.h"

/* Those that were never sampled leave room for those that are. */
#define MOST_ROWS_FOR_IDLE (SUM_MOST_PROCESSES / 2)
#define MOST_ROWS (SUM_MOST_PROCESSES * 2)
#define MOST_CONTEXTS_WITH_IDS 2000
#define MOST_CONTEXTS_WITH_NAMES 10000

struct live_process *tasks_find_process(struct task_set *tasks, pid_t pid)
{
    struct live_process *process;
    HASH_FIND(hh, tasks->processes, &pid, sizeof pid, process);
    return process;
}

struct live_thread *tasks_find_thread(struct task_set *tasks, pid_t tid)
{
    struct live_thread *thread;
    HASH_FIND(hh, tasks->threads, &tid, sizeof tid, thread);
    return thread;
}

static uint32_t join_pool(struct task_set *tasks, const struct live_process *process)
{
    prof_profile *profile = tasks->profile;
    const bool has_room = profile->process_count < MOST_ROWS + SUM_MOST_POOLS;
    size_t row = tasks->first_pool, nameless = 0;
    for (; row < profile->process_count; row++) {
        const struct profiled_process *pool = &profile->processes[row];
        nameless = pool->pooled && !*pool->program ? row : nameless;
        if (pool->pooled && strcmp(pool->program, process->program) == 0)
            break;
    }
    if (row == profile->process_count && !has_room && nameless)
        row = nameless;
    else if (row == profile->process_count)
        row = profile_add_process(profile, (struct profiled_process){.program = has_room ? process->program : NULL,
                                                                     .began_unix_ns = process->began_unix_ns});
    profile->processes[row].pooled++;
    return (uint32_t)row;
}

static uint32_t give_row(struct task_set *tasks, struct live_process *process, size_t most_rows)
{
    prof_profile *profile = tasks->profile;
    if (process->row != NO_ROW)
        return process->row;
    if (profile->process_count >= most_rows)
        return process->row = join_pool(tasks, process);
    process->row =
        profile_add_process(profile, (struct profiled_process){
                                         .key = mix_bits(mix_bits(process->began_unix_ns) + (uint64_t)process->pid) | 1,
                                         .pid = (uint32_t)process->pid,
                                         .program = process->program,
                                         .start_unix_ns = process->began_unix_ns,
                                         .began_unix_ns = process->began_unix_ns,
                                         .parent_pid = (uint32_t)process->parent_pid,
                                     });
    process_set_arguments(profile, process->row, &process->arguments);
    tasks->first_pool += tasks->first_pool == process->row;
    return process->row;
}

uint32_t tasks_context_of(struct task_set *tasks, struct live_thread *thread)
{
    const size_t count = tasks->profile->context_count;
    if (!thread->context)
        thread->context =
            profile_context(tasks->profile, (struct context){
                                                .thread_id = count < MOST_CONTEXTS_WITH_IDS ? (uint32_t)thread->tid : 0,
                                                .thread_name = count < MOST_CONTEXTS_WITH_NAMES ? thread->name : NULL,
                                                .process = give_row(tasks, thread->process, MOST_ROWS),
                                            });
    return thread->context;
}

static void end_process(struct task_set *tasks, struct live_process *process, uint64_t unix_ns)
{
    if (process->row != NO_ROW || !process->is_replaced) {
        const uint32_t row = give_row(tasks, process, MOST_ROWS_FOR_IDLE);
        tasks->profile->processes[row].end_unix_ns = unix_ns;
    }
    HASH_DELETE(hh, tasks->processes, process);
    address_space_close(&process->space);
    buffer_free(&process->arguments);
    free(process);
}

void tasks_end_thread(struct task_set *tasks, struct live_thread *thread, uint64_t unix_ns)
{
    struct live_process *process = thread->process;
    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it takes uthash's first item to have one before it */
    HASH_DELETE(hh, tasks->threads, thread);
    free(thread);
    if (--process->thread_count == 0)
        end_process(tasks, process, unix_ns);
}

/* NULL is all. */
static void end_threads_of(struct task_set *tasks, const struct live_process *process, uint64_t unix_ns)
{
    size_t left = process ? process->thread_count : SIZE_MAX;
    for (struct live_thread *thread = tasks->threads, *next; thread && left > 0; thread = next) {
        next = thread->hh.next;
        if (!process || thread->process == process) {
            left--;
            tasks_end_thread(tasks, thread, unix_ns);
        }
    }
}

void tasks_end_all(struct task_set *tasks, uint64_t unix_ns)
{
    end_threads_of(tasks, NULL, unix_ns);
}

struct live_process *tasks_add_process(struct task_set *tasks, pid_t pid, pid_t parent_pid, uint64_t unix_ns)
{
    struct live_process *process = tasks_find_process(tasks, pid);
    if (process)
        end_threads_of(tasks, process, unix_ns);
    process = malloc(sizeof *process);
    if (process) {
        *process = (struct live_process){.pid = pid, .parent_pid = parent_pid, .began_unix_ns = unix_ns, .row = NO_ROW};
        address_space_open(&process->space, tasks->modules);
        HASH_ADD(hh, tasks->processes, pid, sizeof pid, process);
        if (HASH_WAS_ADDED(process))
            return process;
    }
    free(process);
    tasks->failed = true;
    return NULL;
}

struct live_thread *tasks_add_thread(struct task_set *tasks, struct live_process *process, pid_t tid, uint64_t unix_ns)
{
    struct live_thread *thread = tasks_find_thread(tasks, tid);
    process->thread_count++;
    if (thread)
        tasks_end_thread(tasks, thread, unix_ns);
    thread = calloc(1, sizeof *thread + tasks->cpu_count * sizeof *thread->event_ids);
    if (thread) {
        thread->tid = tid;
        thread->process = process;
        HASH_ADD(hh, tasks->threads, tid, sizeof tid, thread);
        if (HASH_WAS_ADDED(thread))
            return thread;
    }
    free(thread);
    tasks->failed = true;
    if (--process->thread_count == 0)
        end_process(tasks, process, unix_ns);
    return NULL;
}

void process_complete_name(struct live_process *process, const char *path)
{
    const char *name = path_file_name(path);
    if (strlen(process->program) == TASK_NAME_SIZE - 1 && starts_with(name, process->program))
        snprintf(process->program, sizeof process->program, "%s", name);
}
