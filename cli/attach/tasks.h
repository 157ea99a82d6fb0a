/* The sampled processes and threads that are alive, and their rows and contexts in the profile. */
#pragma once
#include <limits.h>

#include "cli/attach/address_space.h"
#include "model/profile.h"

#define NO_ROW UINT32_MAX

struct live_process {
    pid_t pid, parent_pid;
    UT_hash_handle hh;
    size_t thread_count;
    char program[NAME_MAX + 1];
    struct buffer arguments;
    struct address_space space;
    uint64_t began_unix_ns;
    uint64_t losses_seen; /* its mappings are known up to this many losses of records */
    uint32_t row;         /* in the profile's processes, from its first sample on */
    bool is_replaced;     /* by an exec. Unless it was sampled, it then gets no row */
};

struct live_thread {
    pid_t tid;
    UT_hash_handle hh;
    struct live_process *process;
    char name[TASK_NAME_SIZE];
    bool has_own_events;
    bool is_gone;         /* from /proc. Its last records may still come */
    uint32_t context;     /* 0 until it is needed */
    uint64_t event_ids[]; /* by CPU: the one that counts, since a thread that began during the attach may have two */
};

/* Start from {0}, and set the first three. */
struct task_set {
    prof_profile *profile;
    struct module_set *modules;
    size_t cpu_count;
    struct live_process *processes;
    struct live_thread *threads;
    size_t first_pool; /* no row before this one is a pool */
    bool failed;       /* memory ran out */
};

struct live_process *tasks_find_process(struct task_set *tasks, pid_t pid);
struct live_thread *tasks_find_thread(struct task_set *tasks, pid_t tid);

/* These two are NULL if memory runs out. Each ends any other that has the id. Give the process a thread at once. */
struct live_process *tasks_add_process(struct task_set *tasks, pid_t pid, pid_t parent_pid, uint64_t unix_ns);
struct live_thread *tasks_add_thread(struct task_set *tasks, struct live_process *process, pid_t tid, uint64_t unix_ns);

/* A process ends with its last thread. */
void tasks_end_thread(struct task_set *tasks, struct live_thread *thread, uint64_t unix_ns);
void tasks_end_all(struct task_set *tasks, uint64_t unix_ns);

/* The kernel cuts a program's name short. Its file may have the whole. */
void process_complete_name(struct live_process *process, const char *path);

/* Past a limit, new processes are pooled by program and new threads by name, so that memory stops growing. */
uint32_t tasks_context_of(struct task_set *tasks, struct live_thread *thread);
