#include "process/signal_hooks.h"

#include <unistd.h>

#include "base/array.h"
#include "interpose/interpose.h"
#include "runtime/code.h"
#include "runtime/thread.h"

static _Atomic(const int *) replaced_signals;
static _Atomic(void (*)(int, siginfo_t *, void *)) our_handler;
static _Atomic(bool (*)(int, sighandler_t)) listener;
static _Atomic(const struct signal_user *) signal_user;

DECLARE_REAL(sigaction);
DECLARE_REAL(raise);
DECLARE_REAL(kill);

static int set_action(int number, const struct sigaction *action, struct sigaction *former)
{
    return (real_sigaction ? real_sigaction : sigaction)(number, action, former);
}

static sighandler_t handler_of(int number)
{
    struct sigaction action;
    return set_action(number, NULL, &action) == 0 ? action.sa_handler : SIG_ERR;
}

/* ---- In the place of the default ---- */

/* Sets `action` if the signal's handler is `expected`. There is no such call, so a race is undone afterwards. */
static void replace_handler(int number, sighandler_t expected, const struct sigaction *action)
{
    struct sigaction found;
    if (handler_of(number) == expected && set_action(number, action, &found) == 0 && found.sa_handler != expected)
        set_action(number, &found, NULL);
}

static struct sigaction our_action(void)
{
    struct sigaction action = {.sa_sigaction = our_handler, .sa_flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK};
    sigfillset(&action.sa_mask);
    return action;
}

static void catch_if_default(int number)
{
    for (const int *each = replaced_signals; each && *each; each++) {
        if (*each == number) {
            struct sigaction action = our_action();
            replace_handler(number, SIG_DFL, &action);
        }
    }
}

static bool is_our_handler(sighandler_t handler)
{
    return our_handler && (void (*)(void))handler == (void (*)(void))our_handler;
}

/* ---- libc's functions ---- */

static bool may_set(int number, sighandler_t handler)
{
    bool (*ask)(int, sighandler_t) = listener;
    return !ask || this_thread.profiler_depth > 0 || handler == handler_of(number) || ask(number, handler);
}

TRANSPARENT_FRAME static int wrap_sigaction(int number, const struct sigaction *action, struct sigaction *former)
{
    if (action && !may_set(number, action->sa_handler))
        action = NULL;
    bool sets_default = action && action->sa_handler == SIG_DFL;
    int result = real_sigaction(number, action, former);
    if (result == 0 && former && is_our_handler(former->sa_handler))
        *former = (struct sigaction){.sa_handler = SIG_DFL};
    if (result == 0 && sets_default)
        catch_if_default(number);
    return result;
}

TRANSPARENT_FRAME static sighandler_t set_handler(__typeof__(signal) *real, int number, sighandler_t handler)
{
    if (!may_set(number, handler))
        return SIG_DFL;
    sighandler_t former = real(number, handler);
    if (handler == SIG_DFL)
        catch_if_default(number);
    return is_our_handler(former) ? SIG_DFL : former;
}

#define DEFINE_WRAPPER(function)                                                            \
    static __typeof__(signal) *real_##function;                                             \
    TRANSPARENT_FRAME static sighandler_t wrap_##function(int number, sighandler_t handler) \
    {                                                                                       \
        return set_handler(real_##function, number, handler);                               \
    }

DEFINE_WRAPPER(signal)
DEFINE_WRAPPER(__sysv_signal) /* what `signal` is in strict ISO C */
DEFINE_WRAPPER(sysv_signal)
DEFINE_WRAPPER(bsd_signal)
DEFINE_WRAPPER(sigset)

/* With SA_RESETHAND the kernel brings the default back, and the handler then sends itself its signal again. */
TRANSPARENT_FRAME static int wrap_raise(int number)
{
    catch_if_default(number);
    return real_raise(number);
}

TRANSPARENT_FRAME static int wrap_kill(pid_t process, int number)
{
    catch_if_default(number);
    return real_kill(process, number);
}

void signal_hooks_prepare(void)
{
    static const struct interposer interposers[] = {
        OPTIONAL_INTERPOSER(sigaction),   OPTIONAL_INTERPOSER(signal),     OPTIONAL_INTERPOSER(__sysv_signal),
        OPTIONAL_INTERPOSER(sysv_signal), OPTIONAL_INTERPOSER(bsd_signal), OPTIONAL_INTERPOSER(sigset),
        OPTIONAL_INTERPOSER(raise),       OPTIONAL_INTERPOSER(kill),
    };
    interpose(interposers, ARRAY_LENGTH(interposers));
}

void signal_hooks_replace_defaults(const int *signals, void (*handler)(int, siginfo_t *, void *))
{
    const int *former = atomic_exchange(&replaced_signals, signals);
    for (; former && former != signals && *former; former++)
        replace_handler(*former, our_action().sa_handler, &(struct sigaction){.sa_handler = SIG_DFL});
    our_handler = handler;
    for (; signals && *signals; signals++)
        catch_if_default(*signals);
}

void signal_hooks_listen(bool (*added)(int number, sighandler_t handler))
{
    listener = added;
}

bool signal_hooks_program_handles(int number)
{
    sighandler_t handler = handler_of(number);
    return handler != SIG_DFL && handler != SIG_IGN && handler != SIG_ERR && !is_our_handler(handler);
}

void signal_hooks_set_default(int number)
{
    set_action(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
}

void signal_hooks_set_user(const struct signal_user *user)
{
    signal_user = user;
}

int signal_hooks_signal_in_use(void)
{
    return signal_user ? signal_user->number() : 0;
}

prof_status signal_hooks_vacate(void)
{
    return signal_user ? signal_user->give_up(signal_user->number()) : PROF_OK;
}
