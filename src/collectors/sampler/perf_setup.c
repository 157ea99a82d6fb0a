#include "collectors/sampler/perf_setup.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/error.h"
#include "collectors/sampler/high_descriptors.h"
#include "collectors/sampler/seccomp.h"
#include "collectors/sampler/timer.h"
#include "runtime/descriptors.h"
#include "runtime/race_checker.h"

#define MAX_EVENTS 256u

static atomic_uint open_events;

static int open_event(pid_t tid)
{
    struct perf_event_attr attributes = task_clock_event(SPARSEST_INTERVAL_NS);
    attributes.disabled = 1;
    return perf_event_open_on(&attributes, tid);
}

static void try_an_event(void)
{
    open_event(0);
}

static void open_and_close_event(void *error)
{
    int event = open_event(0);
    if (event < 0)
        *(int *)error = errno;
    else
        syscall(SYS_close, event);
}

static bool kernel_handles_limits(void)
{
    struct utsname system;
    if (uname(&system) != 0)
        return false;
    char *rest;
    long major = strtol(system.release, &rest, 10);
    long minor = *rest ? strtol(rest + 1, NULL, 10) : 0;
    return major != 6 || (minor != 16 && minor != 17);
}

static prof_status explain_refusal(int error)
{
    if (error == EMFILE || error == ENFILE)
        return fail(PROF_ERR_UNAVAILABLE, "No descriptor is left for a perf event; raise ulimit -n");
    if (error != EACCES && error != EPERM)
        return fail_errno(PROF_ERR_UNAVAILABLE, error, "This kernel has no perf task clock; use engine=timer");
    if (seccomp_is_filtering())
        return fail(PROF_ERR_UNAVAILABLE, "Perf events are refused, probably by the seccomp filter; let it allow "
                                          "perf_event_open, and set kernel.perf_event_paranoid to 2 or lower");
    return fail(PROF_ERR_UNAVAILABLE,
                "Perf events are refused; set kernel.perf_event_paranoid to 2 or lower, or grant CAP_PERFMON");
}

prof_status perf_check(void)
{
    /* clang 14's deadlocks if a signal comes while pthread_join frees a stack. */
    if (race_checker_is_present())
        return fail(PROF_ERR_UNAVAILABLE, "ThreadSanitizer is not safe under frequent signals; use engine=timer");
    if (!seccomp_survives(try_an_event))
        return fail(PROF_ERR_UNAVAILABLE, "A seccomp filter kills the process on perf_event_open, or keeps that from "
                                          "being tried safely; let it allow the call");
    int error = 0;
    in_private_table(open_and_close_event, &error);
    if (error)
        return explain_refusal(error);
    perf_limits_are_safe = kernel_handles_limits();
    return PROF_OK;
}

bool perf_may_be_tried(void)
{
    return !race_checker_is_present() && seccomp_survives(try_an_event);
}

static unsigned attach_event(struct sampled_thread *thread)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0 || open_events >= MAX_EVENTS ||
        open_events >= limit.rlim_cur / SHARE_OF_DESCRIPTOR_LIMIT)
        return TROUBLE_FEW_DESCRIPTORS;
    if (!seccomp_is_as_probed())
        return TROUBLE_EVENT_REFUSED;
    int event = open_event(thread->tid);
    if (event < 0)
        return errno == ESRCH                       ? 0
               : errno == EMFILE || errno == ENFILE ? TROUBLE_FEW_DESCRIPTORS
                                                    : TROUBLE_EVENT_REFUSED;
    event = move_out_of_the_way(event);
    if (event < 0)
        return TROUBLE_FEW_DESCRIPTORS;
    uint64_t id = 0;
    if (ioctl(event, PERF_EVENT_IOC_ID, &id) != 0 || !perf_event_send_signal(event, thread->tid, sampling_signal)) {
        close(event);
        return TROUBLE_EVENT_REFUSED;
    }
    open_events++;
    thread->event_id = id;
    thread->event_budget = 0;
    thread->event = event;
    return 0;
}

unsigned perf_attach(struct sampled_thread *thread)
{
    return timer_attach(thread) | attach_event(thread);
}

void perf_close_event(struct sampled_thread *thread)
{
    if (perf_event_is_ours(thread))
        syscall(SYS_close, thread->event); /* not close, which would make fork a cancellation point */
    thread->event = NO_DESCRIPTOR;
    if (atomic_exchange(&thread->event_id, 0) != 0)
        open_events--;
}

void perf_detach(struct sampled_thread *thread)
{
    /* Closing is not enough: a child between its fork and its exec holds the event open. */
    if (perf_event_is_ours(thread))
        ioctl(thread->event, PERF_EVENT_IOC_DISABLE, 0);
    perf_close_event(thread);
    timer_detach(thread);
}
