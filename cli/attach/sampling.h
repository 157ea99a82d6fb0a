/*
 * Samples a process from outside, with its threads and the children that it starts. Nothing is put into it, and it
 * gets no signal. Stacks are walked as they arrive, and named at the end.
 */
#pragma once
#include "cli/attach/events.h"
#include "cli/attach/raw_tree.h"
#include "cli/attach/tasks.h"
#include "options/settings.h"
#include "runtime/stack_table.h"

struct outside_request {
    pid_t pid;
    const struct settings *settings;
    char *const *command; /* what the process is about to execute; or NULL if it is running already */
    bool keeps_arguments;
};

struct outside_sampler {
    struct outside_request request;
    struct process_events events;
    struct module_set modules;
    struct task_set tasks;
    prof_profile *profile; /* it has the processes and contexts, and gets the stacks at the end */
    struct raw_tree stacks;
    int root_folder;
    pid_t own_pid; /* the process's, in its own namespace */
    uid_t user;
    bool is_followed; /* false once its last thread has ended, or the kernel has taken the events away */
    bool was_taken_away;

    uint64_t began_ns, unix_offset_ns; /* on CLOCK_MONOTONIC, and from that to Unix time */
    uint64_t losses, swept_ns, ended_threads;
    bool has_executed;

    /* Of the process itself, without its children. */
    clockid_t cpu_clock;
    uint64_t cpu_at_start_ns, cpu_ns, own_samples;

    uint64_t samples, truncated_samples, cut_samples; /* the last are truncated where the kernel's copy ends */
    struct timed_sample {
        uint64_t unix_ns;
        uint32_t leaf;
    } * timeline; /* a ring of the newest, or NULL */
    size_t timeline_capacity;
    code_id frames[STACK_MAX_FRAMES];
};

/* Refuses by name a setting that needs code inside the process. */
prof_status outside_check_settings(const struct settings *settings);

/* `*result` is NULL on failure. The request's settings and command are borrowed. */
prof_status outside_start(struct outside_request request, struct outside_sampler **result);

/* Takes in what has been sampled. Returns how long it may be until the next call. */
uint64_t outside_collect(struct outside_sampler *sampler);

/* Stops, and frees the sampler. `*profile` is NULL on failure. */
prof_status outside_finish(struct outside_sampler *sampler, prof_profile **profile);

/* Accepts NULL. */
void outside_discard(struct outside_sampler *sampler);
