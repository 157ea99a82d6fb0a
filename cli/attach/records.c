#include "cli/attach/records.h"

#include <errno.h>
#include <stdio.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/text.h"

/* The layouts are those of linux/perf_event.h. */
struct task_record {
    struct perf_event_header header;
    pid_t pid, parent_pid, tid, parent_tid;
};

struct comm_record {
    struct perf_event_header header;
    pid_t pid, tid;
    char name[];
};

struct mmap_record {
    struct perf_event_header header;
    pid_t pid, tid;
    uint64_t address, size, offset;
    union {
        struct {
            uint32_t major, minor;
            uint64_t inode, generation;
        } file;
        struct {
            uint8_t size, reserved[3], bytes[20];
        } build_id;
    };
    uint32_t protection, flags;
    char path[];
};

static void name_process_from_proc(struct live_process *process, pid_t tid)
{
    char path[PATH_MAX] = "";
    proc_read_name(process->pid, process->program);
    if (readlink(proc_path(tid, "exe").text, path, sizeof path - 1) > 0)
        process_complete_name(process, path);
}

struct live_thread *records_adopt_thread(struct outside_sampler *sampler, pid_t pid, pid_t tid, uint64_t unix_ns)
{
    struct live_process *process = tasks_find_process(&sampler->tasks, pid);
    if (!process) {
        const long parent = proc_number(proc_path(tid, "status").text, "\nPPid:");
        if (!(process = tasks_add_process(&sampler->tasks, pid, parent > 0 ? (pid_t)parent : 0, unix_ns)))
            return NULL;
        name_process_from_proc(process, tid);
    }
    struct live_thread *thread = tasks_add_thread(&sampler->tasks, process, tid, unix_ns);
    if (thread)
        proc_read_name(tid, thread->name);
    return thread;
}

static void take_sample(struct outside_sampler *sampler, struct live_thread *thread, const struct event_record *record)
{
    struct live_process *process = thread->process;
    struct ring_sample sample;
    if (!perf_record_sample(record->header, &sample))
        return;
    if (process->losses_seen != sampler->losses)
        sampler->tasks.failed |= address_space_read(&process->space, thread->tid) == ENOMEM;
    process->losses_seen = sampler->losses;
    process->space.tid = thread->tid;
    bool has_run_out;
    code_id *frames = sampler->frames;
    const size_t depth =
        unwind_snapshot_through(&sample.snapshot, &process->space.memory, frames, STACK_MAX_FRAMES, &has_run_out);
    /* Inside exec, the registers are still the last program's. */
    if (code_module(frames[0]) == MODULE_NONE && !process->space.has_generated_code)
        return;
    const bool is_truncated = frames[depth - 1 - (frames[depth - 1] == CODE_INFERRED)] == CODE_TRUNCATED;
    sampler->truncated_samples += is_truncated;
    sampler->cut_samples += is_truncated && has_run_out;
    uint32_t leaf;
    sampler->tasks.failed |=
        !raw_tree_add(&sampler->stacks, tasks_context_of(&sampler->tasks, thread), frames, depth, &leaf);
    if (sampler->timeline)
        sampler->timeline[sampler->samples % sampler->timeline_capacity] =
            (struct timed_sample){sample.time_ns + sampler->unix_offset_ns, leaf};
    sampler->samples++;
    sampler->own_samples += process->pid == sampler->request.pid;
}

static void take_mapping(struct outside_sampler *sampler, struct live_thread *thread, const struct mmap_record *record)
{
    struct file_mapping mapping = {.start = record->address,
                                   .end = record->address + record->size,
                                   .offset = record->offset,
                                   .path = record->path};
    if (record->header.misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
        mapping.build_id_size = record->build_id.size < sizeof record->build_id.bytes ? record->build_id.size
                                                                                      : sizeof record->build_id.bytes;
        memcpy(mapping.build_id, record->build_id.bytes, mapping.build_id_size);
    } else {
        mapping.device = makedev(record->file.major, record->file.minor);
        mapping.inode = record->file.inode;
    }
    if (thread->process->space.region_count == 0)
        process_complete_name(thread->process, record->path);
    sampler->tasks.failed |= !address_space_map(&thread->process->space, &mapping, thread->tid);
}

/* Through /proc/self/exe, as busybox and Chromium do. It will soon take a better name. */
static bool has_executed_itself(const struct live_process *process)
{
    return strcmp(process->program, "exe") == 0;
}

/* A brief process may be gone by now, or be another program again. */
static void read_arguments(struct outside_sampler *sampler, struct live_process *process, bool is_the_command)
{
    for (char *const *word = sampler->request.command; is_the_command && *word; word++)
        buffer_append(&process->arguments, *word, strlen(*word) + 1);
    if (is_the_command)
        return;
    char name[TASK_NAME_SIZE];
    proc_read(process->pid, "cmdline", &process->arguments);
    proc_read_name(process->pid, name);
    if (strcmp(name, process->program) != 0 && !has_executed_itself(process))
        buffer_free(&process->arguments);
}

static void take_exec(struct outside_sampler *sampler, const struct comm_record *record, uint64_t unix_ns)
{
    struct live_process *process = tasks_find_process(&sampler->tasks, record->pid);
    if (!process)
        return;
    const bool is_the_command = sampler->request.command && !sampler->has_executed;
    sampler->has_executed = process->is_replaced = true;
    if (!(process = tasks_add_process(&sampler->tasks, record->pid, process->parent_pid, unix_ns)))
        return;
    snprintf(process->program, sizeof process->program, "%s", record->name);
    process->losses_seen = sampler->losses;
    if (sampler->request.keeps_arguments)
        read_arguments(sampler, process, is_the_command);
    struct live_thread *thread = tasks_add_thread(&sampler->tasks, process, record->tid, unix_ns);
    if (thread)
        snprintf(thread->name, sizeof thread->name, "%s", record->name);
}

static void take_name(struct outside_sampler *sampler, const struct comm_record *record)
{
    struct live_thread *thread = tasks_find_thread(&sampler->tasks, record->tid);
    if (!thread)
        return;
    snprintf(thread->name, sizeof thread->name, "%s", record->name);
    thread->context = 0;
    if (record->tid != record->pid || !has_executed_itself(thread->process))
        return;
    struct live_process *process = thread->process;
    snprintf(process->program, sizeof process->program, "%s", record->name);
    struct profiled_process *row = process->row == NO_ROW ? NULL : &sampler->profile->processes[process->row];
    if (row && !row->pooled)
        row->program = profile_string(sampler->profile, process->program);
}

static struct live_process *fork_process(struct outside_sampler *sampler, const struct live_process *parent, pid_t pid,
                                         uint64_t unix_ns)
{
    struct live_process *child = tasks_add_process(&sampler->tasks, pid, parent->pid, unix_ns);
    if (!child)
        return NULL;
    memcpy(child->program, parent->program, sizeof child->program);
    buffer_append(&child->arguments, parent->arguments.data, parent->arguments.size);
    child->losses_seen = parent->losses_seen;
    sampler->tasks.failed |= !address_space_copy(&child->space, &parent->space);
    return child;
}

static void take_fork(struct outside_sampler *sampler, struct live_thread *parent, const struct task_record *record,
                      uint64_t unix_ns)
{
    struct live_process *process = parent->process;
    struct live_thread *thread = tasks_find_thread(&sampler->tasks, record->tid);
    if (thread && thread->has_own_events) {
        events_mark_as_repeat(&sampler->events, record->tid);
        return;
    }
    if (record->pid != process->pid)
        process =
            sampler->events.request.follows_children ? fork_process(sampler, process, record->pid, unix_ns) : NULL;
    thread = process ? tasks_add_thread(&sampler->tasks, process, record->tid, unix_ns) : NULL;
    if (thread)
        memcpy(thread->name, parent->name, sizeof thread->name);
}

/* The thread that a record came from, or NULL if the record doesn't count. */
static struct live_thread *source_of(struct outside_sampler *sampler, const struct event_record *record,
                                     uint64_t unix_ns)
{
    const struct record_origin *origin = &record->origin;
    struct live_thread *thread = tasks_find_thread(&sampler->tasks, origin->tid);
    const bool is_wanted = origin->pid == sampler->request.pid || sampler->events.request.follows_children;
    /* Its fork may be among the records that were lost. Otherwise this is the last of a thread that has ended. */
    if (!thread && is_wanted && sampler->losses > 0 && proc_is_alive(origin->tid))
        thread = records_adopt_thread(sampler, origin->pid, origin->tid, unix_ns);
    if (thread && !thread->event_ids[record->cpu])
        thread->event_ids[record->cpu] = origin->event_id;
    return thread && thread->event_ids[record->cpu] == origin->event_id ? thread : NULL;
}

void records_take(const struct event_record *record, void *argument)
{
    struct outside_sampler *sampler = argument;
    const struct perf_event_header *header = record->header;
    const uint64_t unix_ns = record->origin.time_ns + sampler->unix_offset_ns;
    /* Whichever thread executes a program takes the id of the first. */
    if (header->type == PERF_RECORD_COMM && header->misc & PERF_RECORD_MISC_COMM_EXEC) {
        take_exec(sampler, (const void *)header, unix_ns);
        return;
    }
    if (header->type == PERF_RECORD_LOST) {
        sampler->losses++;
        return;
    }
    struct live_thread *thread = source_of(sampler, record, unix_ns);
    if (!thread)
        return;
    if (header->type == PERF_RECORD_SAMPLE)
        take_sample(sampler, thread, record);
    else if (header->type == PERF_RECORD_MMAP2)
        take_mapping(sampler, thread, (const void *)header);
    else if (header->type == PERF_RECORD_COMM)
        take_name(sampler, (const void *)header);
    else if (header->type == PERF_RECORD_FORK)
        take_fork(sampler, thread, (const void *)header, unix_ns);
    else if (header->type == PERF_RECORD_EXIT)
        tasks_end_thread(&sampler->tasks, thread, unix_ns);
    sampler->ended_threads += header->type == PERF_RECORD_EXIT;
}
