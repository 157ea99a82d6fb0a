#include "cli/attach/sampling.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/io.h"
#include "cli/attach/naming.h"
#include "cli/attach/records.h"
#include "cli/progress.h"
#include "collectors/sampler/recording.h"
#include "formats/format.h"
#include "runtime/clock.h"

/* A prime, to keep out of step with periodic work. */
#define USUAL_HZ 997

/* Threads may start while the others get their events. Those of a thread that has them inherit them. */
#define MOST_LISTINGS 4

static bool is_possible(const struct settings *settings, enum option_id option)
{
    const prof_options *options = &settings->options;
    switch (option) {
    case OPTION_OUTPUT:
    case OPTION_DIR:
    case OPTION_FORMAT:
    case OPTION_HZ:
    case OPTION_MAX_MEMORY:
    case OPTION_FOCUS:
    case OPTION_CHILDREN:
    case OPTION_TIMELINE:
    case OPTION_TIMELINE_MEMORY:
        return true;
    case OPTION_MODE:
        return options->mode == PROF_MODE_SAMPLE;
    case OPTION_ENGINE:
        return options->engine == PROF_ENGINE_PERF;
    case OPTION_METRIC:
        return options->metric == PROF_METRIC_TIME || options->metric == PROF_METRIC_SAMPLES;
    case OPTION_ENABLE:
        return settings->enable == PROF_ON;
    default:
        return false;
    }
}

static prof_status check_option(const struct settings *settings, const struct settings *defaults,
                                const struct option_row *option)
{
    struct buffer value = {0}, usual = {0}, origin = {0};
    settings_append_value(&value, settings, option);
    settings_append_value(&usual, defaults, option);
    const enum option_id id = option_id_of(option);
    prof_status status = PROF_OK;
    /* A Datadog agent's variables are in every process of a host, and mean nothing without `upload`. */
    const bool is_ours = settings->origins[id].kind != ORIGIN_ENVIRONMENT || !settings->origins[id].file;
    if (is_ours && settings->origins[id].kind > ORIGIN_DEFAULT &&
        strcmp(buffer_text(&value), buffer_text(&usual)) != 0 && !is_possible(settings, id)) {
        settings_append_origin(&origin, settings, option);
        status = fail(PROF_ERR_INVALID,
                      "The option %s=%s (%s) can't be used from outside a process, where only CPU time is sampled, "
                      "into one profile",
                      option->key, buffer_text(&value),
                      settings->origins[id].kind == ORIGIN_FILE ? buffer_text(&origin) : "a flag or variable");
    }
    buffer_free(&value);
    buffer_free(&usual);
    buffer_free(&origin);
    return status;
}

prof_status outside_check_settings(const struct settings *settings)
{
    struct settings defaults = {0};
    prof_status status = settings_add_defaults(&defaults);
    FOR_EACH_OPTION(option)
        if (status == PROF_OK)
            status = check_option(settings, &defaults, option);
    settings_free(&defaults);
    const struct format *format = settings_timeline_format(settings);
    if (status == PROF_OK && format && format->needs_timeline && settings->options.timeline != PROF_ON)
        return fail(PROF_ERR_INVALID, "The %s format shows a timeline, so it can't go with timeline=false",
                    format->name);
    return status;
}

/* ---- Starting ---- */

static uint64_t unix_now_ns(const struct outside_sampler *sampler)
{
    return clock_ns(CLOCK_MONOTONIC) + sampler->unix_offset_ns;
}

/* The first may have ended, and /proc then knows little under its id. */
static pid_t find_live_thread(pid_t pid)
{
    struct buffer names = {0};
    pid_t found = 0;
    read_folder(proc_path(pid, "task").text, &names);
    FOR_EACH_NAME(name, &names) {
        const pid_t tid = (pid_t)strtol(name, NULL, 10);
        found = !found && tid > 0 && proc_is_alive(tid) ? tid : found;
    }
    buffer_free(&names);
    return found;
}

static prof_status add_new_threads(struct outside_sampler *sampler, size_t *count)
{
    const pid_t pid = sampler->request.pid;
    struct buffer names = {0};
    prof_status status = PROF_OK;
    read_folder(proc_path(pid, "task").text, &names);
    FOR_EACH_NAME(name, &names) {
        const pid_t tid = (pid_t)strtol(name, NULL, 10);
        const size_t events_before = sampler->events.event_count;
        if (status != PROF_OK || tid <= 0 || tasks_find_thread(&sampler->tasks, tid))
            continue;
        status = events_add_thread(&sampler->events, tid);
        struct live_thread *thread = status == PROF_OK && sampler->events.event_count > events_before
                                         ? records_adopt_thread(sampler, pid, tid, unix_now_ns(sampler))
                                         : NULL;
        if (thread)
            thread->has_own_events = true;
        *count += thread != NULL;
    }
    buffer_free(&names);
    return status;
}

static prof_status add_threads(struct outside_sampler *sampler)
{
    prof_status status = PROF_OK;
    for (size_t listing = 0, count = 1; status == PROF_OK && count > 0 && listing < MOST_LISTINGS; listing++) {
        count = 0;
        status = add_new_threads(sampler, &count);
    }
    return status;
}

/* Only now that the events report every change. */
static prof_status read_mappings(struct outside_sampler *sampler)
{
    const pid_t pid = sampler->request.pid, tid = find_live_thread(pid);
    struct live_process *process = tasks_find_process(&sampler->tasks, pid);
    if (!process || !tid)
        return fail(PROF_ERR_INVALID, "Process %d has ended", pid);
    int error = sampler->request.command ? 0 : address_space_read(&process->space, tid);
    return error ? fail_errno(PROF_ERR_IO, error, "Can't read %s", proc_path(tid, "maps").text) : PROF_OK;
}

static prof_status check_program(pid_t pid, pid_t tid)
{
    Elf64_Ehdr header;
    const int file = open(proc_path(tid, "exe").text, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return errno == ENOENT ? fail(PROF_ERR_INVALID, "Process %d is a thread of the kernel, and has no program", pid)
                               : PROF_OK;
    const bool is_narrow =
        read(file, &header, sizeof header) == sizeof header && header.e_ident[EI_CLASS] == ELFCLASS32;
    close(file);
    return is_narrow
               ? fail(PROF_ERR_UNAVAILABLE, "Process %d is a 32-bit program, and libprof walks only 64-bit stacks", pid)
               : PROF_OK;
}

static void read_cpu_time(struct outside_sampler *sampler)
{
    struct timespec used;
    if (sampler->is_followed && clock_gettime(sampler->cpu_clock, &used) == 0)
        sampler->cpu_ns = timespec_ns(used) - sampler->cpu_at_start_ns;
}

static void remember_process(struct outside_sampler *sampler, pid_t tid)
{
    sampler->root_folder = open(proc_path(tid, "root").text, O_PATH | O_CLOEXEC);
    snprintf(sampler->modules.root, sizeof sampler->modules.root, "/proc/self/fd/%d", sampler->root_folder);
    const long own_pid = proc_number(proc_path(tid, "status").text, "\nNStgid:");
    sampler->own_pid = own_pid > 0 ? (pid_t)own_pid : sampler->request.pid;
    sampler->user = (uid_t)proc_number(proc_path(tid, "status").text, "\nUid:");
    sampler->began_ns = clock_ns(CLOCK_MONOTONIC);
    sampler->unix_offset_ns = clock_ns(CLOCK_REALTIME) - sampler->began_ns;
    sampler->is_followed = clock_getcpuclockid(sampler->request.pid, &sampler->cpu_clock) == 0;
    read_cpu_time(sampler);
    sampler->cpu_at_start_ns = sampler->cpu_ns;
    sampler->cpu_ns = 0;
}

static uint64_t choose_interval_ns(int32_t hz)
{
    const uint64_t interval_ns = NS_PER_S / (uint64_t)(hz > 0 ? hz : USUAL_HZ);
    return interval_ns < SHORTEST_INTERVAL_NS ? SHORTEST_INTERVAL_NS : interval_ns;
}

static prof_status start(struct outside_sampler *sampler)
{
    const struct outside_request *request = &sampler->request;
    const prof_options *options = &request->settings->options;
    const pid_t tid = find_live_thread(request->pid);
    if (!tid)
        return fail(PROF_ERR_INVALID, "Process %d has ended", request->pid);
    struct events_request wanted = {request->pid, choose_interval_ns(options->hz),
                                    request->settings->children == PROF_ON, request->command != NULL};
    prof_status status = proc_check_access(request->pid, tid);
    if (status == PROF_OK)
        status = check_program(request->pid, tid);
    if (status == PROF_OK)
        status = events_open(&sampler->events, wanted, tid);
    if (status != PROF_OK)
        return status;
    sampler->profile = profile_create();
    sampler->stacks = raw_tree_open(options->max_memory);
    sampler->timeline_capacity =
        options->timeline == PROF_ON ? options->timeline_memory / sizeof *sampler->timeline : 0;
    sampler->timeline =
        sampler->timeline_capacity ? calloc(sampler->timeline_capacity, sizeof *sampler->timeline) : NULL;
    if (!sampler->profile || (sampler->timeline_capacity && !sampler->timeline))
        return fail_no_memory();
    sampler->profile->process_count = 0;
    sampler->tasks = (struct task_set){
        .profile = sampler->profile, .modules = &sampler->modules, .cpu_count = sampler->events.cpu_count};
    remember_process(sampler, tid);
    status = add_threads(sampler);
    return status == PROF_OK ? read_mappings(sampler) : status;
}

prof_status outside_start(struct outside_request request, struct outside_sampler **result)
{
    struct outside_sampler *sampler = calloc(1, sizeof *sampler);
    *result = NULL;
    if (!sampler)
        return fail_no_memory();
    sampler->request = request;
    sampler->root_folder = -1;
    prof_status status = proc_check_mounted();
    if (status == PROF_OK)
        status = start(sampler);
    if (status == PROF_OK)
        *result = sampler;
    else
        outside_discard(sampler);
    return status;
}

/* ---- Running and stopping ---- */

/* Their ends may be among the records that were lost. */
static void sweep_threads(struct outside_sampler *sampler)
{
    for (struct live_thread *thread = sampler->tasks.threads, *next; thread; thread = next) {
        next = thread->hh.next;
        if (thread->is_gone)
            tasks_end_thread(&sampler->tasks, thread, unix_now_ns(sampler));
        else
            thread->is_gone = !proc_is_alive(thread->tid);
    }
}

uint64_t outside_collect(struct outside_sampler *sampler)
{
    sampler->modules.round++;
    read_cpu_time(sampler);
    sampler->losses += !events_read(&sampler->events, records_take, sampler);
    const uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);
    if (now_ns - sampler->swept_ns > NS_PER_S) {
        sampler->swept_ns = now_ns;
        if (sampler->losses > 0)
            sweep_threads(sampler);
        /* A thread that ended as it got its events has left no record of that. */
        sampler->is_followed &= proc_is_alive(sampler->request.pid) || find_live_thread(sampler->request.pid);
    }
    if (sampler->is_followed && !tasks_find_process(&sampler->tasks, sampler->request.pid)) {
        sampler->is_followed = false;
        sampler->was_taken_away = find_live_thread(sampler->request.pid) != 0;
    }
    return events_patience_ns(&sampler->events);
}

prof_status outside_finish(struct outside_sampler *sampler, prof_profile **profile)
{
    const uint64_t counted_ns = events_stop(&sampler->events), ended_ns = clock_ns(CLOCK_MONOTONIC);
    outside_collect(sampler);
    if (sampler->was_taken_away)
        profile_note_on(sampler->profile, NOTE_LOST,
                        "The profile ends where the process executed a program that is set-user-id, set-group-id or "
                        "unreadable, since the kernel then removes its perf events. Attach to it again, as root.");
    tasks_end_all(&sampler->tasks, ended_ns + sampler->unix_offset_ns);
    progress_step("naming code");
    sampler->profile->heading.elapsed_ns = ended_ns - sampler->began_ns;
    *profile = NULL;
    prof_status status = sampler->tasks.failed ? fail_no_memory() : naming_build(sampler, counted_ns, profile);
    outside_discard(sampler);
    return status;
}

void outside_discard(struct outside_sampler *sampler)
{
    if (!sampler)
        return;
    events_close(&sampler->events);
    tasks_end_all(&sampler->tasks, 0);
    module_set_free(&sampler->modules);
    raw_tree_close(&sampler->stacks);
    free(sampler->timeline);
    prof_profile_free(sampler->profile);
    if (sampler->root_folder >= 0)
        close(sampler->root_folder);
    free(sampler);
}
