/* The threads are detached, since stopping and parking may both be waiting for one. `changed` tells them both. */
#include "process/background.h"

#include <errno.h>
#include <linux/futex.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <utlist.h>

#include "base/fork.h"
#include "base/log.h"
#include "interpose/module_edit.h"
#include "process/counter_events.h"
#include "process/libc_threads.h"
#include "process/own_table.h"
#include "process/privileges.h"
#include "process/safe_point.h"
#include "runtime/code.h"
#include "runtime/descriptors.h"
#include "runtime/float_state.h"
#include "runtime/race_checker.h"
#include "runtime/thread.h"
#include "runtime/waits.h"

/* How often a thread looks at the program's threads and capabilities. */
#define CHECK_AT_MOST_EVERY_NS (20 * NS_PER_MS)
#define LOOK_FOR_END_AT_MOST_EVERY_NS (200 * NS_PER_MS) /* that reads /proc */
#define CHECK_AT_LEAST_EVERY_NS (250 * NS_PER_MS)

/* A process that has run this long is no brief one, and may as well have its threads. */
#define DEFER_FOR_NS (20 * NS_PER_MS)

#define STACK_SIZE ((size_t)1792 << 10)      /* enough that on_large_stack need not switch */
#define RELAY_STACK_SIZE ((size_t)512 << 10) /* it only calls the logger, and writes */

struct background {
    struct background *next;
    char name[THREAD_NAME_SIZE];
    background_step step;
    void *argument;
    pid_t process;
    _Atomic pid_t tid; /* kept after it ends, until the kernel has let go of it */
    enum first_table first_table;
    bool running;
    bool frees_itself;
    uint64_t due_ns;
    atomic_bool has_begun;
    atomic_bool stopping;
    atomic_bool woken;
    atomic_uint futex; /* it sleeps on this */
};

struct relayed_call {
    struct relayed_call *next;
    void (*work)(void *argument);
    void *argument;
    sem_t done;
};

static struct thread_list {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    _Atomic pid_t process;
    struct background *threads; /* the relay too, once it has been needed */
    struct background relay;
    struct relayed_call *calls;
    atomic_uint running;
    atomic_uint parkers;
    _Atomic uint64_t deferred_at_ns; /* 0 unless starting is put off */
    pid_t last_freed_tid;            /* of a thread that has stopped itself, and that the kernel may still count */
    bool has_program_ended;
    uint64_t ended_cpu_ns;
} list;

static HOT_TLS struct background *own_thread;
static HOT_TLS bool is_ours; /* through its keys' destructors too, when `own_thread` may be freed */

/* Other fork handlers may get here before ours, so every entry point looks. */
static void forget_parent(void)
{
    pid_t process = getpid();
    if (list.process == process)
        return;
    /* The threads that it seems to race with are the parent's. */
    struct thread_list fresh = {
        .lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER, .process = process};
    RACING(list = fresh);
    own_thread = NULL;
    is_ours = false;
    descriptors_set_relay(NULL);
}

static int lock_list(void)
{
    int cancel_state;
    profiler_enter();
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    pthread_mutex_lock(&list.lock);
    return cancel_state;
}

static void unlock_list(int cancel_state)
{
    pthread_mutex_unlock(&list.lock);
    pthread_setcancelstate(cancel_state, NULL);
    profiler_leave();
}

/* ---- A thread's life ---- */

static void notify(struct background *thread)
{
    thread->futex++;
    syscall(SYS_futex, &thread->futex, FUTEX_WAKE_PRIVATE, 1);
}

bool background_is_caller(void)
{
    return is_ours;
}

bool background_is_relay(void)
{
    return own_thread == &list.relay;
}

/* The relay is the first to start and the last to end. */
bool background_should_yield(void)
{
    if (background_is_relay())
        return list.running == 1;
    return own_thread && (own_thread->stopping || list.parkers);
}

static uint64_t serve_calls(void *unused)
{
    (void)unused;
    int cancel_state = lock_list();
    struct relayed_call *calls = list.calls, *call, *next;
    list.calls = NULL;
    unlock_list(cancel_state);
    LL_FOREACH_SAFE(calls, call, next)
    {
        call->work(call->argument);
        sem_post(&call->done);
    }
    return BACKGROUND_UNTIL_WOKEN;
}

static void call_through_relay(void (*work)(void *argument), void *argument)
{
    struct relayed_call call = {.work = work, .argument = argument};
    sem_init(&call.done, false, 0);
    int cancel_state = lock_list();
    LL_APPEND(list.calls, &call);
    unlock_list(cancel_state);
    background_wake(&list.relay);
    while (sem_wait(&call.done) != 0)
        continue;
    sem_destroy(&call.done);
}

/* Exit handlers need the program's descriptors, which the relay has kept open. */
static void exit_if_program_has_ended(void)
{
    struct program_ending ending;
    int cancel_state = lock_list();
    bool is_news = !list.has_program_ended && libc_threads_are_only_ours(list.running, &ending);
    list.has_program_ended |= is_news;
    unlock_list(cancel_state);
    if (is_news)
        in_program_table(libc_threads_end_process, &ending);
}

static void take_steps(struct background *thread)
{
    uint64_t checked_ns = 0, looked_for_end_ns = 0;
    for (unsigned futex = thread->futex; !background_should_yield(); futex = thread->futex) {
        uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);
        if (now_ns - checked_ns >= CHECK_AT_MOST_EVERY_NS) {
            privileges_follow_main_thread();
            checked_ns = now_ns;
        }
        if (thread != &list.relay && now_ns - looked_for_end_ns >= LOOK_FOR_END_AT_MOST_EVERY_NS) {
            exit_if_program_has_ended();
            looked_for_end_ns = now_ns;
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
            syscall(SYS_futex, &thread->futex, FUTEX_WAIT_PRIVATE, futex, &sleep);
        }
    }
}

static void remove_and_free(struct background *thread)
{
    LL_DELETE(list.threads, thread);
    free(thread);
}

/* False if the parking was over before this thread came to see it. */
static bool retire(struct background *thread)
{
    int cancel_state = lock_list();
    bool retiring = background_should_yield();
    if (retiring) {
        thread->running = false;
        list.running--;
        list.ended_cpu_ns += clock_ns(CLOCK_THREAD_CPUTIME_ID);
        if (thread->frees_itself) {
            libc_threads_await_exit(list.last_freed_tid);
            list.last_freed_tid = thread->tid;
            remove_and_free(thread);
        }
        notify(&list.relay);
        pthread_cond_broadcast(&list.changed);
    }
    unlock_list(cancel_state);
    return retiring;
}

static void *run(void *thread)
{
    profiler_enter();
    float_state_reset(); /* a thread inherits its creator's */
    counter_allow_own_thread();
    own_thread = thread;
    own_thread->has_begun = is_ours = true;
    prctl(PR_SET_NAME, own_thread->name);
    bool has_own_table; /* a race checker takes equal numbers in two tables for one descriptor */
    RACING(has_own_table = thread != &list.relay && own_table_create(own_thread->first_table));
    if (has_own_table)
        descriptors_set_relay(call_through_relay);
    do
        take_steps(thread);
    while (!retire(thread));
    own_thread = NULL;
    return NULL;
}

struct creation {
    struct background *thread;
    int error;
};

static void create_in(enum first_table table, void *argument)
{
    struct creation *creation = argument;
    struct background *thread = creation->thread;
    pid_t tid = 0;
    thread->first_table = table;
    creation->error = libc_threads_create(run, thread, thread == &list.relay ? RELAY_STACK_SIZE : STACK_SIZE, &tid);
    thread->tid = tid;
}

/* A sanitizer allocates on a new thread before that is marked as ours, which a recording would count. */
static void await_beginning(const struct background *thread)
{
    const uint64_t deadline_ns = clock_ns(CLOCK_MONOTONIC) + WAIT_STUCK_NS;
    while (!thread->has_begun && clock_ns(CLOCK_MONOTONIC) < deadline_ns)
        nap_ns(20 * NS_PER_US);
}

/* With the lock held, so the thread can't end meanwhile. Returns 0 or an errno value. */
static int create(struct background *thread)
{
    module_edit_end_batch();
    struct creation creation = {.thread = thread};
    thread->has_begun = false;
    if (thread == &list.relay)
        create_in(TABLE_OF_PROGRAM, &creation);
    else
        own_table_start_thread(create_in, &creation);
    if (creation.error)
        return creation.error;
    if (allocator_is_sanitized())
        await_beginning(thread);
    thread->running = true;
    list.running++;
    return 0;
}

static int spawn(struct background *thread)
{
    if (!list.relay.step) {
        list.relay = (struct background){.name = "prof-relay", .step = serve_calls, .process = list.process};
        LL_PREPEND(list.threads, &list.relay);
    }
    int error = list.relay.running ? 0 : create(&list.relay);
    return error ? error : create(thread);
}

static bool may_spawn(void)
{
    return !list.parkers && !list.deferred_at_ns;
}

static int spawn_all(void)
{
    int error = 0;
    for (struct background *thread = list.threads; thread && !error && may_spawn(); thread = thread->next)
        if (thread != &list.relay && !thread->running && !thread->stopping)
            error = spawn(thread);
    return error;
}

/* ---- Forks ---- */

static __thread bool has_parked_for_fork;

/* Even a thread that is only starting uses the allocator. */
static void before_fork(void)
{
    has_parked_for_fork = allocator_is_sanitized() && background_park();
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
    *thread = (struct background){.step = step, .argument = argument, .process = list.process};
    snprintf(thread->name, sizeof thread->name, "%s", name);

    int cancel_state = lock_list();
    /* Set first, since the step may use it. */
    *started = thread;
    int error = may_spawn() ? spawn(thread) : 0;
    if (!error)
        LL_PREPEND(list.threads, thread);
    unlock_list(cancel_state);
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
    notify(thread);
    errno = saved_errno;
}

void background_stop(struct background *thread)
{
    static struct background *of_ancestors; /* kept, since a fork handler must not call free */
    if (!thread)
        return;
    if (thread->process != getpid()) {
        LL_PREPEND(of_ancestors, thread);
        return;
    }
    int cancel_state = lock_list();
    thread->stopping = true;
    thread->frees_itself = thread == own_thread;
    if (!thread->frees_itself) {
        notify(thread);
        while (thread->running || (list.relay.running && list.running == 1))
            pthread_cond_wait(&list.changed, &list.lock);
        libc_threads_await_exit(thread->tid);
        libc_threads_await_exit(list.relay.running ? 0 : list.relay.tid);
        remove_and_free(thread);
    }
    unlock_list(cancel_state);
}

bool background_park(void)
{
    /* A child of vfork has our memory, but not our threads. */
    if (list.process != getpid() || this_thread.profiler_depth)
        return false;
    int saved_errno = errno;
    int cancel_state = lock_list();
    list.parkers++;
    for (struct background *thread = list.threads; thread; thread = thread->next)
        notify(thread);
    struct timespec deadline = timespec_of(clock_ns(CLOCK_MONOTONIC) + WAIT_STUCK_NS);
    while (list.running && pthread_cond_clockwait(&list.changed, &list.lock, CLOCK_MONOTONIC, &deadline) == 0)
        continue;
    for (struct background *thread = list.threads; thread; thread = thread->next) {
        if (!thread->running) {
            libc_threads_await_exit(thread->tid);
            thread->tid = 0;
        }
    }
    libc_threads_await_exit(list.last_freed_tid);
    list.last_freed_tid = 0;
    unlock_list(cancel_state);
    errno = saved_errno;
    return true;
}

void background_unpark(void)
{
    int saved_errno = errno;
    int cancel_state = lock_list();
    list.parkers--;
    int error = spawn_all();
    unlock_list(cancel_state);
    if (error)
        log_message(PROF_LOG_WARNING,
                    "The profiler's threads can't start again after the program changed its user or namespace, so "
                    "waits are not sampled and profiles are written only at the stop: %s",
                    strerrordesc_np(error));
    errno = saved_errno;
}

void background_defer(void)
{
    forget_parent();
    if (list.running == 0 && safe_points_are_known())
        list.deferred_at_ns = clock_ns(CLOCK_MONOTONIC);
}

bool background_is_deferred(void)
{
    return list.deferred_at_ns != 0 && list.process == getpid();
}

/* If that fails, whoever asks a thread for something finds it absent. */
OVERHEAD_CODE __attribute__((noinline)) void background_end_deferral(void)
{
    if (!background_is_deferred())
        return;
    int saved_errno = errno;
    int cancel_state = lock_list();
    list.deferred_at_ns = 0;
    spawn_all();
    unlock_list(cancel_state);
    errno = saved_errno;
}

void background_end_deferral_if_due(const void *context)
{
    uint64_t deferred_at_ns = list.deferred_at_ns;
    if (deferred_at_ns && clock_ns(CLOCK_MONOTONIC) - deferred_at_ns >= DEFER_FOR_NS && is_safe_point(context))
        background_end_deferral();
}

pid_t background_tid(const struct background *thread)
{
    return thread->tid;
}

bool background_owns(pid_t tid)
{
    if (!list.process || list.process != getpid())
        return false;
    int cancel_state = lock_list();
    struct background *thread;
    LL_SEARCH_SCALAR(list.threads, thread, tid, tid);
    unlock_list(cancel_state);
    return thread != NULL;
}

uint64_t background_cpu_ns(void)
{
    if (!list.process || list.process != getpid())
        return 0;
    int cancel_state = lock_list();
    uint64_t total_ns = list.ended_cpu_ns;
    for (struct background *thread = list.threads; thread; thread = thread->next)
        if (thread->running)
            total_ns += clock_ns(thread_cpu_clock(thread->tid, CPU_CLOCK_EXACT));
    unlock_list(cancel_state);
    return total_ns;
}
