/* All but the last section may run in a signal handler. */
#include "process/exit_events.h"

#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/array.h"
#include "base/loader.h"
#include "interpose/interpose.h"
#include "process/background.h"
#include "process/confinement.h"
#include "process/exec_events.h"
#include "process/go_exit.h"
#include "process/safe_point.h"
#include "process/signal_hooks.h"
#include "process/signal_stack.h"
#include "runtime/code.h"
#include "runtime/sandbox.h"
#include "runtime/waits.h"

#define TIME_TO_DIE_NS (100 * NS_PER_MS)
#define STALL_BEFORE_POSTPONING_NS (10 * NS_PER_MS)
#define POSTPONEMENT_NS (50 * NS_PER_US)

static struct {
    _Atomic(const struct exit_listener *) listener;
    _Atomic pid_t process; /* a child of vfork shares this memory, and runs no fork handler */
    _Atomic int caught_signal;
    _Atomic uint64_t deadline_ns;
    atomic_bool was_handled;
} events;

static const struct exit_listener *own_listener(void)
{
    const struct exit_listener *listener = events.listener;
    return listener && !is_sandboxed() && events.process == getpid() ? listener : NULL;
}

static bool has_work(const struct exit_listener *listener, enum writer_request request)
{
    return !listener->has_work || listener->has_work(request);
}

/* ---- Signals ---- */

static void die_of(int number)
{
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    signal_hooks_set_default(number);
    tgkill(getpid(), gettid(), number);
    pthread_sigmask(SIG_UNBLOCK, &only, NULL);
}

/* Whether the program would notice if the handler returned: by a call that fails, or a kill that it survives. */
static bool would_notice_return(const siginfo_t *info, const ucontext_t *context)
{
    return has_interrupted_call(context) || (info->si_code != SI_TIMER && info->si_pid == getpid());
}

/* Has the signal come to this thread again in a moment. To the program, that is as if it had been sent then. */
static bool postpone(int number)
{
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = number};
    event._sigev_un._tid = gettid();
    struct itimerspec soon = {.it_value = timespec_of(POSTPONEMENT_NS)};
    int timer;
    return syscall(SYS_timer_create, CLOCK_MONOTONIC, &event, &timer) == 0 &&
           syscall(SYS_timer_settime, timer, 0, &soon, NULL) == 0;
}

/*
 * The interrupted thread may hold a lock that the writer needs, such as malloc's. Then it must run on for a moment, and
 * this returns false.
 */
static bool finish_or_postpone(const struct exit_listener *listener, const siginfo_t *info, const ucontext_t *context)
{
    uint64_t deadline_ns = clock_ns(CLOCK_MONOTONIC) + WAIT_SHUTDOWN_NS - TIME_TO_DIE_NS;
    atomic_compare_exchange_strong(&events.deadline_ns, &(uint64_t){0}, deadline_ns);
    deadline_ns = events.deadline_ns;
    if (listener->signals == SIGNALS_OF_CRASHES) {
        deadline_ns = NO_DEADLINE;
    } else if (clock_ns(CLOCK_MONOTONIC) >= deadline_ns) {
        return true;
    } else if (this_thread.profiler_depth > 0 || !would_notice_return(info, context)) {
        if (background_is_deferred() && !is_safe_point(context))
            return !postpone(info->si_signo);
        if (writer_ask(listener->writer, WRITER_FINISH, STALL_BEFORE_POSTPONING_NS, deadline_ns) == WRITER_STALLED &&
            postpone(info->si_signo))
            return false;
    }
    writer_ask(listener->writer, WRITER_FINISH | WRITER_DRAIN, listener->stall_ns, deadline_ns);
    return true;
}

struct fatal_signal {
    const struct exit_listener *listener;
    const siginfo_t *info;
    const ucontext_t *context;
};

OVERHEAD_CODE static void finish_and_die(void *argument)
{
    const struct fatal_signal *signal = argument;
    if (finish_or_postpone(signal->listener, signal->info, signal->context))
        die_of(events.caught_signal);
}

OVERHEAD_CODE static void on_fatal_signal(int number, siginfo_t *info, void *context)
{
    int saved_errno = errno;
    const struct exit_listener *listener = own_listener();
    if (signal_hooks_program_handles(number)) {
        /* Its handler has learnt of this one and calls it, where it would not call the default. */
    } else if (!listener || !has_work(listener, WRITER_FINISH)) {
        die_of(number);
    } else {
        atomic_compare_exchange_strong(&events.caught_signal, &(int){0}, number);
        struct fatal_signal signal = {listener, info, context};
        if (!signal_stack_run(context, finish_and_die, &signal))
            finish_and_die(&signal);
    }
    errno = saved_errno;
}

/* ---- Calls. A thread must not exit or exec first if another has caught a fatal signal. ---- */

static bool ask(enum writer_request request, unsigned further)
{
    const struct exit_listener *listener = own_listener();
    if (!listener)
        return false;
    /* From a plugin's constructor, say. The writer would wait for this thread before it could load libdw. */
    if (has_work(listener, request) && loader_is_held_by_caller())
        confinement_prepare();
    bool was_handled = !has_work(listener, request) || writer_ask(listener->writer, request | further,
                                                                  listener->stall_ns, NO_DEADLINE) != WRITER_ABSENT;
    if (events.caught_signal)
        die_of(events.caught_signal);
    return was_handled;
}

static void save(void)
{
    ask(WRITER_SAVE, 0);
}

/* After the program's exit handlers, and just before the session's own destructor, which writes if no thread can. */
__attribute__((destructor(102))) static void finish(void)
{
    if (ask(WRITER_FINISH, WRITER_DRAIN))
        events.was_handled = true;
}

DECLARE_REAL(_exit);
DECLARE_REAL(_Exit);
DECLARE_REAL(daemon);

TRANSPARENT_FRAME static void wrap__exit(int status)
{
    finish();
    real__exit(status);
}

TRANSPARENT_FRAME static void wrap__Exit(int status)
{
    finish();
    real__Exit(status);
}

/* Its parent half ends inside libc, where _exit can't be interposed. */
TRANSPARENT_FRAME static int wrap_daemon(int keeps_folder, int keeps_streams)
{
    save();
    return real_daemon(keeps_folder, keeps_streams);
}

bool exit_events_is_listening(const struct exit_listener *listener)
{
    return own_listener() == listener;
}

bool exit_events_were_handled(void)
{
    return events.was_handled && events.process == getpid();
}

/* ---- Listening ---- */

prof_status exit_events_prepare(void)
{
    static const struct interposer interposers[] = {INTERPOSER(_exit), OPTIONAL_INTERPOSER(_Exit),
                                                    OPTIONAL_INTERPOSER(daemon)};
    static const struct exec_listener exec_listener = {.before = save};
    static atomic_bool is_registered;
    if (!atomic_exchange(&is_registered, true)) {
        exec_events_listen(&exec_listener);
        at_quick_exit(finish);
        signal_hooks_prepare();
        signal_stack_prepare();
    }
    if (!background_is_caller())
        signal_stack_provide();
    return interpose(interposers, ARRAY_LENGTH(interposers));
}

void exit_events_watch_go(void)
{
    go_exit_watch(finish);
}

void exit_events_listen(const struct exit_listener *listener)
{
    static const int to_terminate[] = {SIGTERM, SIGINT, SIGHUP, SIGQUIT, SIGPIPE, 0};
    static const int of_crashes[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP, 0};
    events.caught_signal = 0;
    events.deadline_ns = 0;
    events.was_handled = false;
    events.process = getpid();
    events.listener = listener;
    /* The first process of a container does not die of a signal that is sent to it, and so must not end its profile. */
    const int *signals = listener->signals == SIGNALS_OF_CRASHES ? of_crashes : getpid() != 1 ? to_terminate : NULL;
    signal_hooks_replace_defaults(signals, on_fatal_signal);
}

void exit_events_unlisten(const struct exit_listener *listener)
{
    listener = listener ? listener : events.listener;
    if (atomic_compare_exchange_strong(&events.listener, &listener, NULL))
        signal_hooks_replace_defaults(NULL, on_fatal_signal);
}
