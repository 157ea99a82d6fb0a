/* All of this may run in a signal handler. */
#include "app/signals.h"

#include <errno.h>
#include <signal.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#include "app/signal_hooks.h"
#include "app/writer.h"
#include "runtime/clock.h"
#include "runtime/code.h"
#include "runtime/thread.h"

/* With time left to die in, this stays under the 5 s that are promised. */
#define PATIENCE_NS (4900 * NS_PER_MS)
#define STALL_NS (10 * NS_PER_MS)
#define POSTPONEMENT_NS (50 * NS_PER_US)

static _Atomic int caught;
static _Atomic uint64_t deadline_ns;

static void die_of(int number)
{
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    signal_hooks_set_default(number);
    tgkill(getpid(), gettid(), number);
    pthread_sigmask(SIG_UNBLOCK, &only, NULL);
}

void signals_die_if_caught(void)
{
    if (caught && signal_hooks_are_watched())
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

OVERHEAD_CODE void signals_handle(int number, siginfo_t *info, void *context)
{
    int saved_errno = errno;
    if (signal_hooks_program_handles(number)) {
        /* Its handler has learnt of this one and calls it, where it would not call the default. */
    } else if (!signal_hooks_are_watched()) {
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

void signals_after_fork(void)
{
    caught = 0;
    deadline_ns = 0;
}
