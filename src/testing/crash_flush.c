#include "testing/crash_flush.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/array.h"
#include "interpose/interpose.h"
#include "process/background.h"
#include "runtime/clock.h"
#include "session/api_call.h"

#define FIRST_SAVE_NS (50 * NS_PER_MS)
#define LONGEST_WAIT_NS NS_PER_S

/* A dying thread may hold a lock that ours needs, such as malloc's. Check's timeout is 4 s unless it is set. */
#define PATIENCE_WHEN_STUCK_NS NS_PER_S
#define PATIENCE_NS (20 * NS_PER_S)

/* For a test that overflows its stack. */
#define SIGNAL_STACK_BYTES ((size_t)256 * 1024)

static const int crash_signals[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP};

static struct {
    _Atomic pid_t pid; /* 0 while nothing is watched */
    const struct last_will *will;
    struct background *thread;
    _Atomic pid_t thread_id;
    uint64_t began_ns, next_save_ns;
    atomic_bool is_dying, has_finished;
} watch;

static void *signal_stack;

static uint64_t step(void *unused)
{
    (void)unused;
    watch.thread_id = gettid();
    if (watch.is_dying) {
        watch.will->finish();
        watch.has_finished = true;
        return BACKGROUND_UNTIL_WOKEN;
    }
    uint64_t now = clock_ns(CLOCK_MONOTONIC);
    if (now < watch.next_save_ns)
        return watch.next_save_ns - now;
    watch.will->save();
    now = clock_ns(CLOCK_MONOTONIC);
    uint64_t wait = now - watch.began_ns < LONGEST_WAIT_NS ? now - watch.began_ns : LONGEST_WAIT_NS;
    watch.next_save_ns = now + wait;
    return wait;
}

/* Signal-safe, which writing a profile is not. */
OVERHEAD_CODE static void have_it_finished(void)
{
    if (watch.pid != getpid() || !watch.thread)
        return;
    profiler_enter();
    watch.is_dying = true;
    background_wake(watch.thread);
    uint64_t began = clock_ns(CLOCK_MONOTONIC), last_progress = began, last_cpu = 0;
    for (uint64_t now = began; !watch.has_finished && watch.pid != 0; now = clock_ns(CLOCK_MONOTONIC)) {
        uint64_t cpu = watch.thread_id ? clock_ns(thread_cpu_clock(watch.thread_id, CPU_CLOCK_EXACT)) : 0;
        last_progress = cpu != last_cpu ? now : last_progress;
        last_cpu = cpu;
        if (now - last_progress > PATIENCE_WHEN_STUCK_NS || now - began > PATIENCE_NS)
            break;
        nap_ns(NS_PER_MS);
    }
    profiler_leave();
}

#define DEFINE_EXIT(function)                             \
    static void (*real_##function)(int status);           \
    OVERHEAD_CODE static void wrap_##function(int status) \
    {                                                     \
        have_it_finished();                               \
        real_##function(status);                          \
    }

DEFINE_EXIT(_exit)
DEFINE_EXIT(_Exit)

/* The signal is blocked here, so it ends the process as the handler returns. */
OVERHEAD_CODE static void on_crash(int number)
{
    have_it_finished();
    signal(number, SIG_DFL);
    raise(number);
}

ENTRY_POINT static void on_normal_exit(void)
{
    if (watch.pid != getpid())
        return;
    struct api_call entry = api_enter();
    const struct last_will *will = watch.will;
    crash_flush_unwatch();
    will->finish();
    api_leave(entry, PROF_OK);
}

/* A handler of the program's, or of a sanitizer's, is left alone. */
static void replace_crash_handlers(sighandler_t from, sighandler_t to)
{
    for (size_t index = 0; index < ARRAY_LENGTH(crash_signals); index++) {
        struct sigaction action;
        if (sigaction(crash_signals[index], NULL, &action) == 0 && action.sa_handler == from)
            sigaction(crash_signals[index], &(struct sigaction){.sa_handler = to, .sa_flags = SA_ONSTACK}, NULL);
    }
}

/* It is never unmapped, since the thread that has it may not be the one that unwatches. */
static void lend_signal_stack(void)
{
    stack_t current;
    if (gettid() != getpid() || sigaltstack(NULL, &current) != 0 || !(current.ss_flags & SS_DISABLE))
        return;
    if (!signal_stack) {
        void *mapped =
            mmap(NULL, SIGNAL_STACK_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
        signal_stack = mapped == MAP_FAILED ? NULL : mapped;
    }
    if (signal_stack)
        sigaltstack(&(stack_t){.ss_sp = signal_stack, .ss_size = SIGNAL_STACK_BYTES}, NULL);
}

static void take_back_signal_stack(void)
{
    stack_t current;
    if (signal_stack && sigaltstack(NULL, &current) == 0 && current.ss_sp == signal_stack)
        sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL);
}

prof_status crash_flush_watch(const struct last_will *will)
{
    static const struct interposer exits[] = {INTERPOSER(_exit), OPTIONAL_INTERPOSER(_Exit)};
    static bool is_registered;
    is_registered = is_registered || (atexit(on_normal_exit) == 0 && at_quick_exit(on_normal_exit) == 0);
    watch.will = will;
    watch.began_ns = clock_ns(CLOCK_MONOTONIC);
    watch.next_save_ns = watch.began_ns + FIRST_SAVE_NS;
    watch.is_dying = watch.has_finished = false;
    watch.thread_id = 0;
    watch.pid = getpid();
    prof_status status = background_start("prof-fixture", step, NULL, &watch.thread);
    if (status != PROF_OK)
        return status;
    lend_signal_stack();
    replace_crash_handlers(SIG_DFL, on_crash);
    return interpose(exits, ARRAY_LENGTH(exits));
}

void crash_flush_unwatch(void)
{
    if (atomic_exchange(&watch.pid, 0) == 0)
        return;
    replace_crash_handlers(on_crash, SIG_DFL);
    take_back_signal_stack();
    background_stop(watch.thread);
    watch.thread = NULL;
}
