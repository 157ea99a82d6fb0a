#include "process/writer.h"

#include <limits.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "process/background.h"
#include "runtime/code.h"
#include "runtime/race_checker.h"
#include "runtime/waits.h"

#define POLL_NS (5 * NS_PER_MS)

void writer_lock(struct writer *writer)
{
    pthread_mutex_lock(&writer->lock);
    writer->lock_holder = thread_self();
}

void writer_unlock(struct writer *writer)
{
    writer->lock_holder = NULL;
    pthread_mutex_unlock(&writer->lock);
}

/* ---- The thread ---- */

/* The lock's holder may be waiting for this thread to end. */
static bool lock_unless_yielding(struct writer *writer)
{
    while (!background_should_yield()) {
        struct timespec deadline = timespec_of(clock_ns(CLOCK_REALTIME) + NS_PER_MS);
        if (pthread_mutex_timedlock(&writer->lock, &deadline) == 0) {
            writer->lock_holder = thread_self();
            return true;
        }
    }
    return false;
}

static bool is_served(unsigned ticket, unsigned served)
{
    return served - ticket <= INT_MAX;
}

static void serve(struct writer *writer, unsigned ticket)
{
    if (is_served(ticket, writer->tickets_served))
        return;
    writer->tickets_served = ticket;
    syscall(SYS_futex, &writer->tickets_served, FUTEX_WAKE_PRIVATE, INT_MAX);
}

static uint64_t take_step(void *argument)
{
    struct writer *writer = argument;
    if (!lock_unless_yielding(writer))
        return 0;
    unsigned ticket = writer->tickets_given;
    uint64_t sleep_ns = writer->step(atomic_exchange(&writer->requests, 0));
    serve(writer, ticket);
    writer_unlock(writer);
    return sleep_ns;
}

prof_status writer_start(struct writer *writer, const char *name, writer_step step)
{
    struct background *started = writer->thread.target;
    if (started) {
        background_wake(started);
        return PROF_OK;
    }
    writer->step = step;
    writer->requests = 0;
    prof_status status = background_start(name, take_step, writer, &started);
    writer->thread.target = started;
    return status;
}

void writer_stop(struct writer *writer)
{
    struct background *stopped = atomic_exchange(&writer->thread.target, NULL);
    if (stopped) {
        rcu_synchronize(&writer->thread);
        background_stop(stopped);
    }
    serve(writer, writer->tickets_given);
}

bool writer_after_fork(struct writer *writer)
{
    bool was_held = pthread_mutex_trylock(&writer->lock) != 0;
    writer->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    writer->lock_holder = NULL;
    background_stop(writer->thread.target);
    rcu_after_fork(&writer->thread);
    return was_held;
}

/* ---- Asking ---- */

static bool wake(struct writer *writer)
{
    struct rcu_read read = rcu_read_lock(&writer->thread);
    if (read.target)
        background_wake(read.target);
    rcu_read_unlock(read);
    return read.target != NULL;
}

/* 0 while the thread does not exist, as for a moment whenever the program changes its user. */
static uint64_t cpu_time(struct writer *writer)
{
    struct rcu_read read = rcu_read_lock(&writer->thread);
    pid_t tid = read.target ? background_tid(read.target) : 0;
    rcu_read_unlock(read);
    return tid ? clock_ns(thread_cpu_clock(tid, CPU_CLOCK_EXACT)) : 0;
}

static enum writer_outcome await(struct writer *writer, unsigned ticket, uint64_t stall_ns, uint64_t deadline_ns)
{
    uint64_t cpu_ns = cpu_time(writer), moved_ns = clock_ns(CLOCK_MONOTONIC);
    for (unsigned served; !is_served(ticket, served = writer->tickets_served);) {
        uint64_t now_ns = clock_ns(CLOCK_MONOTONIC), cpu_now_ns = cpu_time(writer);
        if (cpu_now_ns != cpu_ns)
            moved_ns = now_ns;
        cpu_ns = cpu_now_ns;
        if (now_ns >= deadline_ns)
            return WRITER_LATE;
        if (now_ns - moved_ns >= (cpu_ns ? stall_ns : WAIT_BRIEF_NS))
            return cpu_ns ? WRITER_STALLED : WRITER_ABSENT;
        struct timespec poll = timespec_of(POLL_NS);
        syscall(SYS_futex, &writer->tickets_served, FUTEX_WAIT_PRIVATE, served, &poll);
    }
    return WRITER_DONE;
}

OVERHEAD_CODE __attribute__((noinline)) enum writer_outcome writer_ask(struct writer *writer, unsigned requests,
                                                                       uint64_t stall_ns, uint64_t deadline_ns)
{
    if (writer->lock_holder == thread_self() || background_is_relay())
        return WRITER_STALLED;
    int saved_errno = errno;
    profiler_enter();
    race_checker_look_away();
    background_end_deferral();
    writer->requests |= requests;
    unsigned ticket = ++writer->tickets_given;
    enum writer_outcome outcome = wake(writer) ? await(writer, ticket, stall_ns, deadline_ns) : WRITER_ABSENT;
    race_checker_look_back();
    profiler_leave();
    errno = saved_errno;
    return outcome;
}
