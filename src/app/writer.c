#include "app/writer.h"

#include <limits.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "process/background.h"
#include "runtime/clock.h"
#include "runtime/rcu.h"
#include "session/api_call.h"

#define GLANCE_NS (5 * NS_PER_MS)
#define STALL_PATIENCE_NS (5 * NS_PER_S)
#define STEP_PATIENCE_NS NS_PER_S
#define STEP_GLANCE_NS (100 * NS_PER_US)

/* It is away for a moment whenever the program changes its user. */
#define ABSENCE_PATIENCE_NS (200 * NS_PER_MS)

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static HOT_TLS bool has_lock;

static struct rcu_ptr thread;
static writer_step step;

static _Atomic pid_t process;
static _Atomic uint64_t step_began_ns; /* 0 between steps */

static atomic_uint errands_wanted;
static atomic_uint tickets_given;
static atomic_uint tickets_served; /* a futex */

void writer_lock(void)
{
    has_lock = true;
    pthread_mutex_lock(&lock);
}

void writer_unlock(void)
{
    pthread_mutex_unlock(&lock);
    has_lock = false;
}

/* ---- The thread ---- */

/* The lock's holder may be waiting for this thread to end. */
static bool lock_unless_yielding(void)
{
    while (!background_should_yield()) {
        struct timespec deadline = timespec_of(clock_ns(CLOCK_REALTIME) + NS_PER_MS);
        if (pthread_mutex_timedlock(&lock, &deadline) == 0)
            return has_lock = true;
    }
    return false;
}

static bool is_served(unsigned ticket, unsigned served)
{
    return served - ticket <= INT_MAX;
}

static void serve(unsigned ticket)
{
    if (is_served(ticket, tickets_served))
        return;
    tickets_served = ticket;
    syscall(SYS_futex, &tickets_served, FUTEX_WAKE_PRIVATE, INT_MAX);
}

static uint64_t take_step(void *unused)
{
    (void)unused;
    if (!lock_unless_yielding())
        return 0;
    unsigned ticket = tickets_given;
    step_began_ns = clock_ns(CLOCK_MONOTONIC);
    uint64_t sleep_ns = step(atomic_exchange(&errands_wanted, 0));
    step_began_ns = 0;
    serve(ticket);
    writer_unlock();
    return sleep_ns;
}

prof_status writer_start(writer_step each_step)
{
    struct background *started = thread.target;
    if (started) {
        background_wake(started);
        return PROF_OK;
    }
    step = each_step;
    step_began_ns = 0;
    process = getpid();
    errands_wanted = 0;
    prof_status status = background_start("prof-writer", take_step, NULL, &started);
    thread.target = started;
    return status;
}

void writer_stop(void)
{
    struct background *stopped = atomic_exchange(&thread.target, NULL);
    if (stopped) {
        rcu_synchronize(&thread);
        background_stop(stopped);
    }
    serve(tickets_given);
}

bool writer_after_fork(void)
{
    bool was_held = pthread_mutex_trylock(&lock) != 0;
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    background_stop(thread.target);
    rcu_after_fork(&thread);
    return was_held;
}

/* ---- Asking ---- */

static bool wake(void)
{
    struct rcu_read entry = rcu_read_lock(&thread);
    if (entry.target)
        background_wake(entry.target);
    rcu_read_unlock(entry);
    return entry.target != NULL;
}

/* 0 while the thread does not exist. */
static uint64_t cpu_time(void)
{
    struct rcu_read entry = rcu_read_lock(&thread);
    pid_t tid = entry.target ? background_tid(entry.target) : 0;
    rcu_read_unlock(entry);
    return tid ? clock_ns(thread_cpu_clock(tid, CPU_CLOCK_EXACT)) : 0;
}

enum writer_outcome writer_ask(unsigned errands, uint64_t stall_ns, uint64_t deadline_ns)
{
    errands_wanted |= errands;
    unsigned ticket = ++tickets_given;
    if (!wake())
        return WRITER_ABSENT;
    uint64_t cpu_ns = cpu_time(), moved_ns = clock_ns(CLOCK_MONOTONIC);
    for (unsigned served; !is_served(ticket, served = tickets_served);) {
        uint64_t now_ns = clock_ns(CLOCK_MONOTONIC), cpu_now_ns = cpu_time();
        if (cpu_now_ns != cpu_ns)
            moved_ns = now_ns;
        cpu_ns = cpu_now_ns;
        if (now_ns >= deadline_ns)
            return WRITER_LATE;
        if (now_ns - moved_ns >= (cpu_ns ? stall_ns : ABSENCE_PATIENCE_NS))
            return cpu_ns ? WRITER_STALLED : WRITER_ABSENT;
        struct timespec glance = timespec_of(GLANCE_NS);
        syscall(SYS_futex, &tickets_served, FUTEX_WAIT_PRIVATE, served, &glance);
    }
    return WRITER_DONE;
}

ENTRY_POINT enum writer_outcome writer_run_errands(unsigned errands)
{
    if (has_lock)
        return WRITER_STALLED;
    struct api_call entry = api_enter();
    enum writer_outcome outcome = writer_ask(errands, STALL_PATIENCE_NS, UINT64_MAX);
    api_leave(entry, PROF_OK);
    return outcome;
}

/* Patience counts from the step's start, so that a loop of calls waits only once for a step that is stuck. */
ENTRY_POINT void writer_await_step(void)
{
    const uint64_t began_ns = step_began_ns;
    if (began_ns == 0 || this_thread.profiler_depth > 0 || process != getpid())
        return;
    struct api_call entry = api_enter();
    while (step_began_ns == began_ns && clock_ns(CLOCK_MONOTONIC) - began_ns < STEP_PATIENCE_NS)
        nap_ns(STEP_GLANCE_NS);
    api_leave(entry, PROF_OK);
}
