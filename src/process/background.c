/* The threads are detached, since stopping and parking may both be waiting for one. `changed` tells them both. */
#include "process/background.h"

#include <errno.h>
#include <linux/futex.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <utlist.h>

#include "base/fork.h"
#include "base/log.h"
#include "process/libc_threads.h"
#include "process/privileges.h"
#include "runtime/clock.h"
#include "runtime/float_state.h"
#include "runtime/race_checker.h"
#include "runtime/thread.h"

/* How often a thread looks at the program's threads and capabilities. */
#define CHECK_AT_MOST_EVERY_NS (20 * NS_PER_MS)
#define CHECK_AT_LEAST_EVERY_NS (250 * NS_PER_MS)

#define PARK_PATIENCE_NS (2 * NS_PER_S)

struct background {
    struct background *next;
    char name[THREAD_NAME_SIZE];
    background_step step;
    void *argument;
    pid_t process;
    _Atomic pid_t tid; /* kept after it ends, until the kernel has let go of it */
    bool running;
    bool frees_itself;
    uint64_t due_ns;
    atomic_bool stopping;
    atomic_bool woken;
    atomic_uint bell; /* a futex */
};

static struct crew {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    _Atomic pid_t process;
    struct background *threads;
    unsigned running;
    atomic_uint parkers;
    uint64_t ended_cpu_ns;
} crew;

static HOT_TLS struct background *own_thread;

/* Other fork handlers may get here before ours, so every entry point looks. */
static void forget_parent(void)
{
    pid_t process = getpid();
    if (crew.process == process)
        return;
    /* The threads that it seems to race with are the parent's. */
    struct crew fresh = {.lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER, .process = process};
    RACING(crew = fresh);
    own_thread = NULL;
}

static int lock_crew(void)
{
    int cancel_state;
    profiler_enter();
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    pthread_mutex_lock(&crew.lock);
    return cancel_state;
}

static void unlock_crew(int cancel_state)
{
    pthread_mutex_unlock(&crew.lock);
    pthread_setcancelstate(cancel_state, NULL);
    profiler_leave();
}

/* ---- A thread's life ---- */

static void ring(struct background *thread)
{
    thread->bell++;
    syscall(SYS_futex, &thread->bell, FUTEX_WAKE_PRIVATE, 1);
}

bool background_is_caller(void)
{
    return own_thread != NULL;
}

bool background_should_yield(void)
{
    return own_thread && (own_thread->stopping || crew.parkers);
}

static void exit_if_program_has_ended(void)
{
    int cancel_state = lock_crew();
    libc_threads_exit_if_only(crew.running);
    unlock_crew(cancel_state);
}

static void take_steps(struct background *thread)
{
    uint64_t checked_ns = 0;
    for (unsigned bell = thread->bell; !background_should_yield(); bell = thread->bell) {
        uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);
        if (now_ns - checked_ns >= CHECK_AT_MOST_EVERY_NS) {
            privileges_follow_main_thread();
            exit_if_program_has_ended();
            checked_ns = now_ns;
        }
        if (atomic_exchange(&thread->woken, false) || now_ns >= thread->due_ns) {
            race_checker_look_away();
            uint64_t sleep_ns = thread->step(thread->argument);
            race_checker_look_back();
            if (__builtin_add_overflow(clock_ns(CLOCK_MONOTONIC), sleep_ns, &thread->due_ns))
                thread->due_ns = UINT64_MAX;
        } else {
            uint64_t left_ns = thread->due_ns - now_ns;
            struct timespec sleep = timespec_of(left_ns < CHECK_AT_LEAST_EVERY_NS ? left_ns : CHECK_AT_LEAST_EVERY_NS);
            syscall(SYS_futex, &thread->bell, FUTEX_WAIT_PRIVATE, bell, &sleep);
        }
    }
}

static void remove_and_free(struct background *thread)
{
    LL_DELETE(crew.threads, thread);
    free(thread);
}

/* False if the parking was over before this thread came to see it. */
static bool retire(struct background *thread)
{
    int cancel_state = lock_crew();
    bool retiring = background_should_yield();
    if (retiring) {
        thread->running = false;
        crew.running--;
        crew.ended_cpu_ns += clock_ns(CLOCK_THREAD_CPUTIME_ID);
        if (thread->frees_itself)
            remove_and_free(thread);
        pthread_cond_broadcast(&crew.changed);
    }
    unlock_crew(cancel_state);
    return retiring;
}

static void *run(void *thread)
{
    profiler_enter();
    float_state_reset(); /* a thread inherits its creator's */
    own_thread = thread;
    prctl(PR_SET_NAME, own_thread->name);
    do
        take_steps(thread);
    while (!retire(thread));
    own_thread = NULL;
    return NULL;
}

/* With the lock held, so the thread can't end meanwhile. Returns 0 or an errno value. */
static int spawn(struct background *thread)
{
    pid_t tid = 0;
    int error = libc_threads_create(run, thread, &tid);
    thread->tid = tid;
    if (error)
        return error;
    thread->running = true;
    crew.running++;
    return 0;
}

/* ---- Forks ---- */

/*
 * The allocator of AddressSanitizer and LeakSanitizer takes no care of forks. If one of our threads were inside it, as
 * even a starting thread is, the child would hang in its next malloc.
 */
__attribute__((weak, visibility("default"))) void __lsan_do_leak_check(void);

static __thread bool has_parked_for_fork;

static void before_fork(void)
{
    has_parked_for_fork = __lsan_do_leak_check && background_park();
}

static void after_fork_in_parent(void)
{
    if (has_parked_for_fork)
        background_unpark();
}

/* ---- Control ---- */

static void prepare(void)
{
    static const struct fork_handlers handlers = {
        .first = before_fork, .in_parent = after_fork_in_parent, .in_child = forget_parent};
    forget_parent();
    fork_listen(&handlers);
    libc_threads_prepare();
    privileges_watch();
}

prof_status background_start(const char *name, background_step step, void *argument, struct background **started)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, prepare);
    forget_parent();
    struct background *thread = malloc(sizeof *thread);
    if (!thread)
        return fail_no_memory();
    *thread = (struct background){.step = step, .argument = argument, .process = crew.process};
    snprintf(thread->name, sizeof thread->name, "%s", name);

    int cancel_state = lock_crew();
    /* Set first, since the step may use it. */
    *started = thread;
    int error = crew.parkers ? 0 : spawn(thread);
    if (!error)
        LL_PREPEND(crew.threads, thread);
    unlock_crew(cancel_state);
    if (!error)
        return PROF_OK;
    *started = NULL;
    free(thread);
    return fail_errno(PROF_ERR_UNAVAILABLE, error, "The thread %s can't be started (see ulimit -u)", name);
}

void background_wake(struct background *thread)
{
    int saved_errno = errno;
    thread->woken = true;
    ring(thread);
    errno = saved_errno;
}

void background_stop(struct background *thread)
{
    if (!thread || thread->process != getpid()) {
        free(thread);
        return;
    }
    int cancel_state = lock_crew();
    thread->stopping = true;
    thread->frees_itself = thread == own_thread;
    if (!thread->frees_itself) {
        ring(thread);
        while (thread->running)
            pthread_cond_wait(&crew.changed, &crew.lock);
        libc_threads_await_exit(thread->tid);
        remove_and_free(thread);
    }
    unlock_crew(cancel_state);
}

bool background_park(void)
{
    /* A child of vfork has our memory, but not our threads. */
    if (crew.process != getpid() || this_thread.profiler_depth)
        return false;
    int saved_errno = errno;
    int cancel_state = lock_crew();
    crew.parkers++;
    for (struct background *thread = crew.threads; thread; thread = thread->next)
        ring(thread);
    struct timespec deadline = timespec_of(clock_ns(CLOCK_MONOTONIC) + PARK_PATIENCE_NS);
    while (crew.running && pthread_cond_clockwait(&crew.changed, &crew.lock, CLOCK_MONOTONIC, &deadline) == 0)
        continue;
    for (struct background *thread = crew.threads; thread; thread = thread->next) {
        if (!thread->running) {
            libc_threads_await_exit(thread->tid);
            thread->tid = 0;
        }
    }
    unlock_crew(cancel_state);
    errno = saved_errno;
    return true;
}

void background_unpark(void)
{
    int saved_errno = errno;
    int cancel_state = lock_crew();
    int error = 0;
    if (--crew.parkers == 0)
        for (struct background *thread = crew.threads; thread && !error; thread = thread->next)
            if (!thread->running && !thread->stopping)
                error = spawn(thread);
    unlock_crew(cancel_state);
    if (error)
        log_message(PROF_LOG_WARNING,
                    "The profiler's threads can't start again after the program changed its user or namespace, so "
                    "waits are not sampled and profiles are written only at the stop: %s",
                    strerrordesc_np(error));
    errno = saved_errno;
}

pid_t background_tid(const struct background *thread)
{
    return thread->tid;
}

bool background_owns(pid_t tid)
{
    if (!crew.process || crew.process != getpid())
        return false;
    int cancel_state = lock_crew();
    struct background *thread;
    LL_SEARCH_SCALAR(crew.threads, thread, tid, tid);
    unlock_crew(cancel_state);
    return thread != NULL;
}

uint64_t background_cpu_ns(void)
{
    if (!crew.process || crew.process != getpid())
        return 0;
    int cancel_state = lock_crew();
    uint64_t total_ns = crew.ended_cpu_ns;
    for (struct background *thread = crew.threads; thread; thread = thread->next)
        if (thread->running)
            total_ns += clock_ns(thread_cpu_clock(thread->tid, CPU_CLOCK_EXACT));
    unlock_crew(cancel_state);
    return total_ns;
}
