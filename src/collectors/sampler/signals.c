#include "collectors/sampler/signals.h"

#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/array.h"
#include "base/error.h"
#include "collectors/sampler/engine.h"
#include "collectors/sampler/handler.h"
#include "process/exec_events.h"

/*
 * SIGURG first: few programs use it, debuggers pass it on in silence, and by default it is ignored, so it is harmless
 * after an exec or a reset of every handler. None is a real-time signal, which would pile up on a masked thread.
 */
static const int candidates[] = {SIGURG, SIGSTKFLT, SIGPWR};

bool signal_is_ours(int number)
{
    struct sigaction action;
    return sigaction(number, NULL, &action) == 0 && action.sa_sigaction == handle_sampling_signal;
}

bool signal_is_free(int number)
{
    struct sigaction action;
    return sigaction(number, NULL, &action) == 0 && (action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN ||
                                                     action.sa_sigaction == handle_sampling_signal);
}

static bool is_blocked(int number)
{
    sigset_t blocked;
    return pthread_sigmask(SIG_BLOCK, NULL, &blocked) == 0 && sigismember(&blocked, number) == 1;
}

bool signal_is_masked(void)
{
    return is_blocked(sampling_signal);
}

/* One that is blocked while others are not, or that was set to be ignored, is probably read with sigwait or signalfd.
 */
static int signs_of_use(int number)
{
    struct sigaction action;
    return is_blocked(number) + (sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN);
}

static prof_status find_free_but(int unwanted, int *number)
{
    *number = 0;
    int fewest = INT_MAX;
    for (size_t index = 0; index < ARRAY_LENGTH(candidates) && fewest > 0; index++) {
        int candidate = candidates[index];
        int signs = candidate != unwanted && signal_is_free(candidate) ? signs_of_use(candidate) : INT_MAX;
        if (signs < fewest) {
            fewest = signs;
            *number = candidate;
        }
    }
    return *number ? PROF_OK
                   : fail(PROF_ERR_UNAVAILABLE, "The program handles SIGURG, SIGSTKFLT and SIGPWR; leave one of them "
                                                "at its default for the samples");
}

prof_status signal_find_free(int *number)
{
    return find_free_but(0, number);
}

/* A blocked signal stays pending across exec, where its default action might kill the new program. */
static void discard_pending(void)
{
    int number = sampling_signal;
    if (number == 0 || number == SIGURG || !signal_is_ours(number))
        return;
    uint64_t only = UINT64_C(1) << (number - 1);
    while (syscall(SYS_rt_sigtimedwait, &only, NULL, &(struct timespec){0}, sizeof only) == number)
        continue;
}

prof_status signal_claim(prof_engine engine, int unwanted, int *number)
{
    static const struct exec_listener listener = {.before = discard_pending};
    *number = SIGPROF;
    if (engine == PROF_ENGINE_ITIMER && unwanted == SIGPROF)
        return fail(PROF_ERR_UNAVAILABLE, "The program handles SIGPROF, which engine=itimer needs; use engine=timer");
    prof_status status = engine == PROF_ENGINE_ITIMER ? PROF_OK : find_free_but(unwanted, number);
    if (status != PROF_OK || signal_is_ours(*number))
        return status;
    if (*number != SIGURG)
        exec_events_listen(&listener);

    /*
     * Signals are blocked meanwhile, so that no handler of the program's can jump out of ours. Not those of a stack
     * overflow, which would be fatal if blocked, even in a program that handles them.
     */
    struct sigaction action = {.sa_sigaction = handle_sampling_signal, .sa_flags = SA_SIGINFO | SA_RESTART};
    memset(&action.sa_mask, 0xff, sizeof action.sa_mask); /* sigfillset would let libc's cancellation in */
    sigdelset(&action.sa_mask, SIGSEGV);
    sigdelset(&action.sa_mask, SIGBUS);
    if (sigaction(*number, &action, NULL) != 0)
        return fail_errno(PROF_ERR_UNAVAILABLE, errno, "The handler for signal %d can't be installed", *number);
    return PROF_OK;
}

static __thread bool held_for_fork;

static void mask_sampling_signal(int how, sigset_t *previous)
{
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, sampling_signal);
    pthread_sigmask(how, &only, previous);
}

void signal_hold_for_fork(void)
{
    if (sampling_signal == 0)
        return;
    sigset_t previous;
    mask_sampling_signal(SIG_BLOCK, &previous);
    held_for_fork = sigismember(&previous, sampling_signal) == 0;
}

TRANSPARENT_FRAME void signal_release_after_fork(void)
{
    if (held_for_fork)
        mask_sampling_signal(SIG_UNBLOCK, NULL);
    held_for_fork = false;
}
