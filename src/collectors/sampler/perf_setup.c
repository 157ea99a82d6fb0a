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
#include "collectors/sampler/seccomp.h"
#include "collectors/sampler/timer.h"
#include "runtime/race_checker.h"

/* Events take at most an eighth of the descriptors, and never many of the 1,024 that select can use. */
#define MAX_EVENTS 256u
#define EVENT_SHARE_OF_LIMIT 8

static atomic_uint open_events;

static int open_event(pid_t tid)
{
    struct perf_event_attr attributes = {
        .size = sizeof attributes,
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_TASK_CLOCK,
        .sample_period = SPARSEST_INTERVAL_NS,
        .disabled = 1,
        .exclude_kernel = 1,
        .exclude_hv = 1,
    };
    int event = (int)syscall(SYS_perf_event_open, &attributes, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);
    if (event < 0 || event > STDERR_FILENO)
        return event;
    /* A daemon that has closed its standard streams expects to get those numbers back. */
    int higher = fcntl(event, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    close(event);
    return higher;
}

static void try_an_event(void)
{
    open_event(0);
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
    int event = open_event(0);
    if (event < 0)
        return explain_refusal(errno);
    close(event);
    perf_limits_are_safe = kernel_handles_limits();
    return PROF_OK;
}

static bool can_spare(int descriptor)
{
    struct rlimit limit;
    return getrlimit(RLIMIT_NOFILE, &limit) == 0 && open_events < MAX_EVENTS &&
           open_events < limit.rlim_cur / EVENT_SHARE_OF_LIMIT && (rlim_t)descriptor < limit.rlim_cur / 2;
}

static bool aim_at_thread(int event, pid_t tid)
{
    struct f_owner_ex owner = {.type = F_OWNER_TID, .pid = tid};
    return fcntl(event, F_SETOWN_EX, &owner) == 0 && fcntl(event, F_SETSIG, (int)sampling_signal) == 0 &&
           fcntl(event, F_SETFL, O_ASYNC) == 0;
}

static unsigned attach_event(struct sampled_thread *thread)
{
    if (!can_spare(0))
        return TROUBLE_FEW_DESCRIPTORS;
    if (!seccomp_is_as_probed())
        return TROUBLE_EVENT_REFUSED;
    int event = open_event(thread->tid);
    if (event < 0)
        return errno == ESRCH                       ? 0
               : errno == EMFILE || errno == ENFILE ? TROUBLE_FEW_DESCRIPTORS
                                                    : TROUBLE_EVENT_REFUSED;
    uint64_t id = 0;
    bool spare = can_spare(event);
    if (!spare || ioctl(event, PERF_EVENT_IOC_ID, &id) != 0 || !aim_at_thread(event, thread->tid)) {
        close(event);
        return spare ? TROUBLE_EVENT_REFUSED : TROUBLE_FEW_DESCRIPTORS;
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
