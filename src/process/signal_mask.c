#include "process/signal_mask.h"

#include <errno.h>
#include <pthread.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>

#include "process/signal_set.h"
#include "runtime/code.h"
#include "runtime/thread.h"

DECLARE_REAL(pthread_sigmask);
DECLARE_REAL(sigprocmask);
DECLARE_REAL(posix_spawn);
DECLARE_REAL(posix_spawnp);
DECLARE_REAL(system);
DECLARE_REAL(popen);

static atomic_int exempt;
static _Atomic(sighandler_t) our_handler;

/*
 * The signal that the program has blocked and the kernel has not, and those that were blocked with it. siglongjmp,
 * setcontext and a handler's return change the mask unseen, so the signal counts as blocked only while they are.
 */
static HOT_TLS struct {
    int number;
    uint32_t companions;
} hidden;

/* The process that sent this thread the signal that was last put back, until that is taken. Otherwise 0. */
static HOT_TLS pid_t pending_sender;

/* Kernels, emulators and libc differ on which of the others can be blocked. */
#define ORDINARY_SIGNALS (INT32_MAX & ~signal_bit(SIGKILL) & ~signal_bit(SIGSTOP))

static signal_bits hidden_in(signal_bits kernel_mask)
{
    return (kernel_mask & hidden.companions) == hidden.companions ? signal_bit(hidden.number) : 0;
}

void signal_mask_exempt(int number)
{
    if (number)
        our_handler = signal_handler_of(number);
    exempt = number;
}

/* The program wants the mask `wanted`, and the kernel has `actual`. The signals in `settled` stay blocked. */
static void reconcile(signal_bits wanted, signal_bits actual, signal_bits settled)
{
    int number = exempt;
    signal_bits bit = signal_bit(number) & wanted & ~settled;
    if ((bit & actual) && signal_handler_of(number) != our_handler)
        bit = 0;
    if (wanted & ~actual & ~bit)
        change_kernel_mask(SIG_BLOCK, wanted & ~actual & ~bit);
    if (bit) {
        hidden.companions = (uint32_t)(wanted & ~bit & ORDINARY_SIGNALS);
        hidden.number = number;
    } else if (hidden_in(wanted)) {
        hidden.number = 0;
    }
    if (!(wanted & signal_bit(number)))
        pending_sender = 0; /* signalfd takes it unseen */
    if (bit & actual)
        change_kernel_mask(SIG_UNBLOCK, bit);
}

void signal_mask_update_own(void)
{
    signal_bits actual = change_kernel_mask(SIG_BLOCK, 0);
    reconcile(actual | hidden_in(actual), actual, 0);
}

static signal_bits changed(signal_bits mask, int how, signal_bits set)
{
    return how == SIG_BLOCK ? mask | set : how == SIG_UNBLOCK ? mask & ~set : set;
}

TRANSPARENT_FRAME static int change_mask(__typeof__(sigprocmask) *real, int how, const sigset_t *set, sigset_t *former)
{
    if ((!exempt && !hidden.number) || this_thread.profiler_depth)
        return real(how, set, former);
    signal_bits bits = set ? BITS_OF(set) : 0;
    sigset_t spare;
    former = former ? former : &spare;
    int result = real(how, set, former);
    if (result != 0)
        return result;
    signal_bits was = BITS_OF(former);
    BITS_OF(former) |= hidden_in(was);
    /* If the kernel had it blocked already, that may be for a handler that it must not interrupt. */
    if (set)
        reconcile(changed(BITS_OF(former), how, bits), changed(was, how, bits), was);
    return 0;
}

TRANSPARENT_FRAME static int wrap_pthread_sigmask(int how, const sigset_t *set, sigset_t *former)
{
    return change_mask(real_pthread_sigmask, how, set, former);
}

TRANSPARENT_FRAME static int wrap_sigprocmask(int how, const sigset_t *set, sigset_t *former)
{
    return change_mask(real_sigprocmask, how, set, former);
}

/* ---- Signals that are the program's ---- */

/* SI_KERNEL is a socket's urgent data, unless the signal is that of setitimer. */
static bool was_sent_to_program(const siginfo_t *info)
{
    return info->si_code == SI_USER || info->si_code == SI_TKILL || info->si_code == SI_QUEUE ||
           (info->si_code == SI_KERNEL && info->si_signo != SIGPROF);
}

/* The kernel drops a signal that is sent to a thread which has one pending, and a sample may be, at any moment. */
bool signal_mask_take(siginfo_t *info)
{
    if (pending_sender && !was_sent_to_program(info)) {
        *info = (siginfo_t){.si_signo = info->si_signo, .si_code = SI_TKILL};
        info->si_pid = pending_sender;
        info->si_uid = getuid();
    }
    pending_sender = 0;
    return was_sent_to_program(info);
}

bool signal_mask_put_back(siginfo_t *info, ucontext_t *context)
{
    int number = info->si_signo;
    if (hidden_in(BITS_OF(&context->uc_sigmask)) != signal_bit(number) || !signal_mask_take(info))
        return false;
    BITS_OF(&context->uc_sigmask) |= signal_bit(number);
    pending_sender = info->si_code == SI_TKILL ? info->si_pid : 0;
    /* Only the main thread may send the process a signal in another's name. */
    if (info->si_code == SI_TKILL)
        syscall(SYS_rt_tgsigqueueinfo, getpid(), gettid(), number, info);
    else if (syscall(SYS_rt_sigqueueinfo, getpid(), number, info) != 0)
        syscall(SYS_kill, getpid(), number);
    return true;
}

/* ---- Calls that pass the mask on ---- */

int signal_mask_reveal(void)
{
    signal_bits bit = hidden.number ? hidden_in(change_kernel_mask(SIG_BLOCK, 0)) : 0;
    return bit && !(change_kernel_mask(SIG_BLOCK, bit) & bit) ? hidden.number : 0;
}

TRANSPARENT_FRAME void signal_mask_conceal(int revealed)
{
    if (revealed)
        change_kernel_mask(SIG_UNBLOCK, signal_bit(revealed));
}

/* NOLINTBEGIN(bugprone-macro-parentheses): `type` and `parameters` are parts of a declaration */
#define DEFINE_WRAPPER(type, function, parameters, arguments) \
    TRANSPARENT_FRAME static type wrap_##function parameters  \
    {                                                         \
        int revealed = signal_mask_reveal();                  \
        type result = real_##function arguments;              \
        signal_mask_conceal(revealed);                        \
        return result;                                        \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

#define SPAWN_PARAMETERS                                                                                              \
    (pid_t * child, const char *path, const posix_spawn_file_actions_t *actions, const posix_spawnattr_t *attributes, \
     char *const arguments[], char *const environment[])

DEFINE_WRAPPER(int, posix_spawn, SPAWN_PARAMETERS, (child, path, actions, attributes, arguments, environment))
DEFINE_WRAPPER(int, posix_spawnp, SPAWN_PARAMETERS, (child, path, actions, attributes, arguments, environment))
DEFINE_WRAPPER(int, system, (const char *command), (command))
DEFINE_WRAPPER(FILE *, popen, (const char *command, const char *mode), (command, mode))

const struct interposer signal_mask_interposers[] = {
    INTERPOSER(pthread_sigmask),       INTERPOSER(sigprocmask),     OPTIONAL_INTERPOSER(posix_spawn),
    OPTIONAL_INTERPOSER(posix_spawnp), OPTIONAL_INTERPOSER(system), OPTIONAL_INTERPOSER(popen),
};
