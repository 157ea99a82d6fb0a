#include "cli/attach/events.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/array.h"
#include "base/error.h"
#include "cli/attach/proc.h"
#include "runtime/clock.h"

#define KIB ((size_t)1024)
#define LARGEST_RING (8 * KIB * KIB)
#define SMALLEST_RING (64 * KIB)
#define ALL_RINGS (64 * KIB * KIB)

/* What the kernel lets any user lock for each CPU, unless it has been set otherwise. */
#define FREE_RING (512 * KIB)

/* Each sample takes a whole stack's room in the ring, and a busy machine may keep the reader waiting. */
#define SAMPLES_WANTED 120
#define SMALLEST_STACK (16 * KIB)

#define LONGEST_PATIENCE_NS (40 * NS_PER_MS)
#define NO_RECORD UINT64_MAX

static int open_on(const struct process_events *events, pid_t tid, size_t cpu)
{
    return perf_event_open_on_cpu(&events->attributes, tid, (int)cpu);
}

static prof_status explain_refusal(int error, pid_t pid, pid_t tid)
{
    if (error == ESRCH)
        return fail(PROF_ERR_INVALID, "Process %d has ended", pid);
    if (error == EMFILE || error == ENFILE)
        return fail(PROF_ERR_UNAVAILABLE,
                    "Process %d needs a perf event for each thread and CPU, and no descriptor is left; raise the hard "
                    "limit, ulimit -Hn",
                    pid);
    if (error != EACCES && error != EPERM)
        return fail_errno(PROF_ERR_UNAVAILABLE, error, "This kernel gives no perf events that copy the stack");
    prof_status status = proc_check_access(pid, tid);
    if (status != PROF_OK)
        return status;
    const long paranoid = proc_number("/proc/sys/kernel/perf_event_paranoid", "");
    if (paranoid > 2 && geteuid() != 0)
        return fail(PROF_ERR_UNAVAILABLE,
                    "Perf events are refused, since kernel.perf_event_paranoid is %ld; run `sudo sysctl "
                    "kernel.perf_event_paranoid=2`, or run prof as root",
                    paranoid);
    if (proc_number("/proc/self/status", "\nSeccomp:") > 0)
        return fail(PROF_ERR_UNAVAILABLE,
                    "Perf events are refused, probably by the seccomp filter that prof runs under; let it allow "
                    "perf_event_open, as Docker's does with --cap-add PERFMON, or run prof on the host");
    return fail(PROF_ERR_UNAVAILABLE, "Perf events are refused, probably by a security module such as SELinux; run "
                                      "prof as root, or grant it CAP_PERFMON");
}

static struct perf_event_attr wanted_attributes(struct events_request request)
{
    struct perf_event_attr attributes = perf_ring_attributes(request.interval_ns, SMALLEST_STACK);
    attributes.inherit = attributes.sample_id_all = 1;
    attributes.mmap = attributes.mmap2 = attributes.comm = attributes.comm_exec = attributes.task = 1;
    attributes.disabled = attributes.enable_on_exec = request.starts_at_exec;
    attributes.build_id = 1;
    attributes.inherit_thread = !request.follows_children;
    return attributes;
}

/* Returns 0 or an errno value. */
static int negotiate(struct process_events *events, pid_t tid)
{
    struct perf_event_attr *attributes = &events->attributes;
    for (;;) {
        int event = perf_event_open_on(attributes, tid);
        if (event >= 0)
            return close(event), 0;
        if ((errno == EACCES || errno == EPERM) && !attributes->exclude_kernel)
            attributes->exclude_kernel = 1;
        else if (errno == EINVAL && attributes->build_id) /* before Linux 5.13 */
            attributes->build_id = attributes->inherit_thread = 0;
        else
            return errno;
    }
}

/* Whether all the rings fit in the memory that may be locked. Only trying tells, as other programs share the limit. */
static bool rings_fit(struct process_events *events, size_t size)
{
    struct perf_event_attr idle = task_clock_event(0);
    idle.disabled = 1;
    bool fit = true;
    for (size_t cpu = 0; fit && cpu < events->cpu_count; cpu++) {
        int event = perf_event_open_on(&idle, 0);
        fit = event >= 0 && perf_event_map(event, size, &events->cpus[cpu].ring.event);
        if (event >= 0)
            close(event);
    }
    for (size_t cpu = 0; cpu < events->cpu_count; cpu++)
        perf_ring_close(&events->cpus[cpu].ring);
    return fit;
}

static prof_status fail_to_lock(void)
{
    return fail(PROF_ERR_UNAVAILABLE, "Too little memory may be locked for the perf events' buffers; raise ulimit -l "
                                      "or kernel.perf_event_mlock_kb, or end other profilers");
}

static prof_status choose_sizes(struct process_events *events)
{
    size_t size = LARGEST_RING;
    while (size > FREE_RING && size * events->cpu_count > ALL_RINGS)
        size /= 2;
    while (size >= SMALLEST_RING && !rings_fit(events, size))
        size /= 2;
    events->ring_size = size;
    size_t stack = size / SAMPLES_WANTED / KIB * KIB;
    stack = stack < SMALLEST_STACK ? SMALLEST_STACK : stack > RING_MAX_STACK_SIZE ? RING_MAX_STACK_SIZE : stack;
    events->attributes.sample_stack_user = (uint32_t)stack;
    return size >= SMALLEST_RING ? PROF_OK : fail_to_lock();
}

prof_status events_open(struct process_events *events, struct events_request request, pid_t tid)
{
    *events = (struct process_events){.request = request, .attributes = wanted_attributes(request)};
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
    int error = negotiate(events, tid);
    if (error)
        return explain_refusal(error, request.pid, tid);
    const size_t cpu_count = (size_t)sysconf(_SC_NPROCESSORS_CONF);
    events->cpus = calloc(cpu_count, sizeof *events->cpus);
    events->scratch = malloc(RING_MAX_RECORD_SIZE);
    if (!events->cpus || !events->scratch)
        return fail_no_memory();
    events->cpu_count = cpu_count;
    return choose_sizes(events);
}

static prof_status connect_to_ring(struct process_events *events, struct cpu_ring *cpu, int event)
{
    if (cpu->ring.event.control)
        return ioctl(event, PERF_EVENT_IOC_SET_OUTPUT, cpu->owner) == 0 || errno == ENODEV /* its thread has ended */
                   ? PROF_OK
                   : fail_errno(PROF_ERR_UNAVAILABLE, errno, "Perf events can't share a buffer");
    cpu->owner = event;
    cpu->ring.stack_size = events->attributes.sample_stack_user;
    return perf_event_map(event, events->ring_size, &cpu->ring.event) || errno == ENODEV ? PROF_OK : fail_to_lock();
}

/*
 * At a switch between two tasks whose events are all inherited alike, the kernel swaps the events to save time. A brief
 * child then takes its parent's progress towards the next sample to its end, and a parent of many is hardly sampled.
 * Since Linux 6.12 this event forbids the swap to all descendants. Before, one that is not inherited does to the first.
 */
static void forbid_swapping(struct process_events *events, pid_t tid)
{
    struct perf_event_attr idle = task_clock_event(0);
    idle.config = PERF_COUNT_SW_DUMMY;
    idle.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_READ;
    idle.disabled = idle.inherit = 1;
    idle.inherit_thread = events->attributes.inherit_thread;
    int event = perf_event_open_on(&idle, tid);
    idle.inherit = idle.inherit_thread = 0;
    event = event >= 0 ? event : perf_event_open_on(&idle, tid);
    if (event >= 0)
        events->events[events->event_count++] = (struct thread_event){.descriptor = event, .tid = tid};
}

prof_status events_add_thread(struct process_events *events, pid_t tid)
{
    if (!ARRAY_RESERVE(events->events, events->event_capacity, events->event_count + events->cpu_count + 1))
        return fail_no_memory();
    forbid_swapping(events, tid);
    prof_status status = PROF_OK;
    for (size_t cpu = 0; status == PROF_OK && cpu < events->cpu_count; cpu++) {
        int event = open_on(events, tid, cpu), error = errno;
        if (event < 0 && error == ENODEV) /* the CPU is offline */
            continue;
        if (event < 0)
            return error == ESRCH || !proc_is_alive(tid) ? PROF_OK : explain_refusal(error, events->request.pid, tid);
        events->events[events->event_count++] = (struct thread_event){.descriptor = event, .tid = tid};
        status = connect_to_ring(events, &events->cpus[cpu], event);
    }
    return status;
}

void events_mark_as_repeat(struct process_events *events, pid_t tid)
{
    for (size_t i = 0; i < events->event_count; i++)
        events->events[i].is_repeat |= events->events[i].tid == tid;
}

uint64_t events_patience_ns(const struct process_events *events)
{
    uint64_t ns = events->ring_size / events->attributes.sample_stack_user * events->request.interval_ns / 5;
    return ns < LONGEST_PATIENCE_NS ? ns : LONGEST_PATIENCE_NS;
}

static void look_ahead(struct process_events *events, struct cpu_ring *cpu)
{
    cpu->next_ns = cpu->ring.event.control && !perf_ring_is_empty(&cpu->ring)
                       ? perf_record_origin(perf_ring_peek(&cpu->ring, events->scratch)).time_ns
                       : NO_RECORD;
}

/* A library may be mapped on one CPU and run on another. Whatever a record depends on was written before its time. */
bool events_read(struct process_events *events, void (*visit)(const struct event_record *record, void *argument),
                 void *argument)
{
    const uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);
    struct cpu_ring *const end = events->cpus + events->cpu_count;
    bool is_whole = true;
    for (struct cpu_ring *cpu = events->cpus; cpu < end; cpu++) {
        is_whole &= !cpu->ring.event.control || !perf_ring_is_full(&cpu->ring);
        look_ahead(events, cpu);
    }
    for (;;) {
        struct cpu_ring *oldest = events->cpus;
        for (struct cpu_ring *cpu = events->cpus; cpu < end; cpu++)
            oldest = cpu->next_ns < oldest->next_ns ? cpu : oldest;
        if (oldest->next_ns == NO_RECORD || (oldest->next_ns > now_ns && !events->has_stopped))
            return is_whole;
        const struct perf_event_header *header = perf_ring_peek(&oldest->ring, events->scratch);
        is_whole &= header->type != PERF_RECORD_LOST;
        struct event_record record = {header, perf_record_origin(header), (size_t)(oldest - events->cpus)};
        visit(&record, argument);
        perf_ring_pop(&oldest->ring, header);
        look_ahead(events, oldest);
    }
}

uint64_t events_stop(struct process_events *events)
{
    uint64_t total_ns = 0, ns;
    for (const struct thread_event *event = events->events; event < events->events + events->event_count; event++)
        ioctl(event->descriptor, PERF_EVENT_IOC_DISABLE, 0);
    for (const struct thread_event *event = events->events; event < events->events + events->event_count; event++)
        if (!event->is_repeat && read(event->descriptor, &ns, sizeof ns) == sizeof ns)
            total_ns += ns;
    events->has_stopped = true;
    return total_ns;
}

void events_close(struct process_events *events)
{
    for (size_t i = 0; i < events->event_count; i++)
        close(events->events[i].descriptor);
    for (size_t cpu = 0; cpu < events->cpu_count; cpu++)
        perf_ring_close(&events->cpus[cpu].ring);
    free(events->events);
    free(events->cpus);
    free(events->scratch);
    *events = (struct process_events){0};
}
