#include "collectors/sampler/signals.h"

#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/array.h"
#include "base/error.h"
#include "collectors/sampler/engine.h"
#include "collectors/sampler/handler.h"
#include "process/background.h"
#include "process/exec_events.h"
#include "process/signal_guard.h"
#include "process/signal_mask.h"
#include "process/signal_set.h"
#include "process/signal_stack.h"
#include "runtime/task_file.h"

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
    return change_kernel_mask(SIG_BLOCK, 0) & signal_bit(sampling_signal);
}

bool signal_is_masked_in(pid_t tid)
{
    enum {
        NAME_FIELD = 2,
        BLOCKED_FIELD = 32
    };
    char stat[1024];
    const char *field = task_file_read(tid, "stat", stat, sizeof stat) > 0 ? strrchr(stat, ')') : NULL;
    for (int number = NAME_FIELD; field && number < BLOCKED_FIELD; number++)
        field = strchr(field + 1, ' ');
    return field && (strtoull(field, NULL, 10) & signal_bit(sampling_signal));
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
    signal_bits only = signal_bit(number);
    while (syscall(SYS_rt_sigtimedwait, &only, NULL, &(struct timespec){0}, sizeof only) == number)
        continue;
}

/* The signal that we took although it was set to be ignored, or 0. */
static atomic_int taken_from_ignored;

/* The kernel's struct sigaction. Going through libc would look as if the program wanted the signal. */
struct kernel_action {
    sighandler_t handler;
    uintptr_t flags, restorer;
    signal_bits mask;
};
static struct kernel_action action_before_exec;

/* exec keeps a signal ignored, but resets one that has a handler to its default. */
static void before_exec(void)
{
    discard_pending();
    int number = taken_from_ignored;
    action_before_exec.handler = NULL;
    if (number && signal_is_ours(number))
        syscall(SYS_rt_sigaction, number, &(struct kernel_action){.handler = SIG_IGN}, &action_before_exec,
                sizeof(signal_bits));
}

static void after_failed_exec(void)
{
    if (action_before_exec.handler)
        syscall(SYS_rt_sigaction, (int)taken_from_ignored, &action_before_exec, NULL, sizeof(signal_bits));
}

prof_status signal_claim(prof_engine engine, int unwanted, int *number)
{
    *number = SIGPROF;
    if (engine == PROF_ENGINE_ITIMER && unwanted == SIGPROF)
        return fail(PROF_ERR_UNAVAILABLE, "The program handles SIGPROF, which engine=itimer needs; use engine=timer");
    prof_status status = engine == PROF_ENGINE_ITIMER ? PROF_OK : find_free_but(unwanted, number);
    if (status != PROF_OK || signal_is_ours(*number))
        return status;

    /* Every signal is blocked meanwhile, so that no handler of the program's can jump out of ours. */
    struct sigaction action = {.sa_sigaction = handle_sampling_signal,
                               .sa_flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK};
    BITS_OF(&action.sa_mask) = ALL_SIGNALS; /* sigfillset would let libc's cancellation in */
    struct sigaction former;
    if (sigaction(*number, &action, &former) != 0)
        return fail_errno(PROF_ERR_UNAVAILABLE, errno, "The handler for signal %d can't be installed", *number);
    taken_from_ignored = former.sa_handler == SIG_IGN ? *number : 0;
    return PROF_OK;
}

void signal_use(int number)
{
    static const struct exec_listener listener = {.before = before_exec, .failed = after_failed_exec};
    sampling_signal = number;
    signal_stack_keep_out(number);
    signal_guard_set(number);
    if (exec_events_listen(&listener) &&
        interpose(signal_mask_interposers, ARRAY_LENGTH(signal_mask_interposers)) == PROF_OK)
        signal_mask_exempt(number);
}

void signal_end_use(void)
{
    signal_mask_exempt(0);
    if (!background_is_caller())
        signal_mask_update_own();
}

bool signal_prepare_thread(void)
{
    if (!signal_stack_provide())
        return false;
    signal_mask_update_own();
    return true;
}

static __thread int revealed_for_fork, held_for_fork;

void signal_hold_for_fork(bool is_sampling)
{
    revealed_for_fork = signal_mask_reveal();
    int number = is_sampling ? sampling_signal : 0;
    held_for_fork = number && !(change_kernel_mask(SIG_BLOCK, signal_bit(number)) & signal_bit(number)) ? number : 0;
}

TRANSPARENT_FRAME void signal_release_in_parent(void)
{
    signal_held_by = (uintptr_t)fork;
    signal_mask_conceal(held_for_fork);
    signal_mask_conceal(revealed_for_fork);
    signal_held_by = 0;
}

void signal_release_in_child(void)
{
    signal_mask_exempt(0);
    signal_mask_conceal(held_for_fork);
}
