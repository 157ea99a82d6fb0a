/* All of this may run in a signal handler. */
#include "app/signals.h"

#include <errno.h>
#include <signal.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#include "app/writer.h"
#include "base/array.h"
#include "collectors/patch/patch.h"
#include "runtime/clock.h"
#include "runtime/code.h"
#include "runtime/thread.h"

/* With time left to die in, this stays under the 5 s that are promised. */
#define PATIENCE_NS (4900 * NS_PER_MS)
#define STALL_NS (10 * NS_PER_MS)
#define POSTPONEMENT_NS (50 * NS_PER_US)

static const int ending_signals[] = {SIGTERM, SIGINT, SIGHUP, SIGQUIT, SIGPIPE};

static _Atomic pid_t catching_process; /* a child of vfork has our memory and handlers, but not our thread */
static _Atomic int caught;
static _Atomic uint64_t deadline_ns;

DECLARE_REAL(sigaction);

static void handle_ending_signal(int number, siginfo_t *info, void *context);

static int set_action(int number, const struct sigaction *action, struct sigaction *former)
{
    return (real_sigaction ? real_sigaction : sigaction)(number, action, former);
}

static bool is_ours(int number)
{
    struct sigaction action;
    return set_action(number, NULL, &action) == 0 && action.sa_sigaction == handle_ending_signal;
}

/* ---- Dying ---- */

static void die_of(int number)
{
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    set_action(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    raise(number);
    pthread_sigmask(SIG_UNBLOCK, &only, NULL);
}

void signals_die_if_caught(void)
{
    if (caught && catching_process == getpid())
        die_of(caught);
}

/* Whether the program would notice if the handler returned: by a call that fails, or a kill that it survives. */
static bool would_notice_return(const siginfo_t *info, const ucontext_t *context)
{
#if defined(__x86_64__)
    long result = (long)context->uc_mcontext.gregs[REG_RAX];
#else
    long result = (long)context->uc_mcontext.regs[0];
#endif
    return result == -EINTR || (info->si_code != SI_TIMER && info->si_pid == getpid());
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

/* The interrupted thread may hold a lock that the writer needs, such as malloc's. Then it must run on for a moment. */
static bool await_profile_or_postpone(int number, bool may_postpone)
{
    enum writer_outcome outcome = writer_ask(ERRAND_LAST_PROFILE, may_postpone ? STALL_NS : UINT64_MAX, deadline_ns);
    if (outcome == WRITER_STALLED && postpone(number))
        return false;
    if (outcome != WRITER_ABSENT)
        writer_ask(ERRAND_LAST_PROFILE | ERRAND_LAST_UPLOADS, UINT64_MAX, deadline_ns);
    return true;
}

OVERHEAD_CODE static void handle_ending_signal(int number, siginfo_t *info, void *context)
{
    int saved_errno = errno;
    /* A program that has learnt of this handler may call it from its own, where it would not call the default. */
    if (!is_ours(number) && caught != number && catching_process == getpid())
        return;
    if (catching_process != getpid()) {
        die_of(number);
    } else {
        atomic_compare_exchange_strong(&deadline_ns, &(uint64_t){0}, clock_ns(CLOCK_MONOTONIC) + PATIENCE_NS);
        atomic_compare_exchange_strong(&caught, &(int){0}, number);
        bool is_in_profiler = this_thread.profiler_depth > 0;
        if (await_profile_or_postpone(number, is_in_profiler || !would_notice_return(info, context)))
            die_of(caught);
    }
    errno = saved_errno;
}

/* ---- Standing in for the default ---- */

/* Sets `action` if the signal's handler is `expected`. There is no such call, so a race is undone afterwards. */
static void replace_handler(int number, sighandler_t expected, const struct sigaction *action)
{
    struct sigaction found;
    if (set_action(number, NULL, &found) == 0 && found.sa_handler == expected &&
        set_action(number, action, &found) == 0 && found.sa_handler != expected)
        set_action(number, &found, NULL);
}

static struct sigaction our_action(void)
{
    struct sigaction action = {.sa_sigaction = handle_ending_signal, .sa_flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK};
    sigfillset(&action.sa_mask);
    return action;
}

static void catch_if_default(int number)
{
    for (size_t index = 0; index < ARRAY_LENGTH(ending_signals); index++) {
        if (number == ending_signals[index] && catching_process == getpid()) {
            struct sigaction action = our_action();
            replace_handler(number, SIG_DFL, &action);
        }
    }
}

static bool is_our_handler(sighandler_t handler)
{
    return (void (*)(void))handler == (void (*)(void))handle_ending_signal;
}

TRANSPARENT_FRAME static int wrap_sigaction(int number, const struct sigaction *action, struct sigaction *former)
{
    bool sets_default = action && action->sa_handler == SIG_DFL;
    int result = real_sigaction(number, action, former);
    if (result == 0 && former && is_our_handler(former->sa_handler))
        *former = (struct sigaction){.sa_handler = SIG_DFL};
    if (result == 0 && sets_default)
        catch_if_default(number);
    return result;
}

#define DEFINE_WRAPPER(function)                                                            \
    static sighandler_t (*real_##function)(int, sighandler_t);                              \
    TRANSPARENT_FRAME static sighandler_t wrap_##function(int number, sighandler_t handler) \
    {                                                                                       \
        sighandler_t former = real_##function(number, handler);                             \
        if (handler == SIG_DFL)                                                             \
            catch_if_default(number);                                                       \
        return is_our_handler(former) ? SIG_DFL : former;                                   \
    }

DEFINE_WRAPPER(signal)
DEFINE_WRAPPER(__sysv_signal) /* what `signal` is in strict ISO C */
DEFINE_WRAPPER(sysv_signal)
DEFINE_WRAPPER(bsd_signal)
DEFINE_WRAPPER(sigset)

void signals_prepare(void)
{
    static const struct patch patches[] = {
        OPTIONAL_PATCH(sigaction),   OPTIONAL_PATCH(signal),     OPTIONAL_PATCH(__sysv_signal),
        OPTIONAL_PATCH(sysv_signal), OPTIONAL_PATCH(bsd_signal), OPTIONAL_PATCH(sigset),
    };
    patch_install(patches, ARRAY_LENGTH(patches));
}

void signals_catch(void)
{
    /* The first process of a container does not die of a signal at its default, and so must not end its profile. */
    if (getpid() == 1) {
        signals_release();
        return;
    }
    catching_process = getpid();
    for (size_t index = 0; index < ARRAY_LENGTH(ending_signals); index++)
        catch_if_default(ending_signals[index]);
}

void signals_release(void)
{
    catching_process = 0;
    for (size_t index = 0; index < ARRAY_LENGTH(ending_signals); index++)
        replace_handler(ending_signals[index], our_action().sa_handler, &(struct sigaction){.sa_handler = SIG_DFL});
}

void signals_after_fork(void)
{
    catching_process = 0;
    caught = 0;
    deadline_ns = 0;
}
