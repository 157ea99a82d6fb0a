#include "process/signal_guard.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tests/interpose/cases.h"
#include "tests/support/work.h"

int __ppoll_chk(struct pollfd *polled, nfds_t count, const struct timespec *timeout, const sigset_t *mask, size_t size);

static sigset_t all, none;
static volatile sig_atomic_t ours_ran, programs_ran;

static void our_handler(int number)
{
    ours_ran = number;
}

static void program_handler(int number)
{
    programs_ran = number;
}

/* As a thread that blocks everything is left by a sampler. */
static void make_ours_pending(void)
{
    sigfillset(&all);
    sigemptyset(&none);
    sigdelset(&all, SIGALRM);
    signal(SIGURG, our_handler);
    signal_guard_set(SIGURG);
    ck_assert(pthread_sigmask(SIG_BLOCK, &all, NULL) == 0);
    siginfo_t as_from_timer = {.si_signo = SIGURG, .si_code = SI_TIMER};
    ck_assert(syscall(SYS_rt_tgsigqueueinfo, getpid(), gettid(), SIGURG, &as_from_timer) == 0);
}

static const struct timespec brief = {.tv_nsec = 5000000};

static int wait_in_form(int form)
{
    struct epoll_event event;
    switch (form) {
    case 0:
        return ppoll(NULL, 0, &brief, &none);
    case 1:
        return __ppoll_chk(NULL, 0, &brief, &none, 0);
    case 2:
        return pselect(0, NULL, NULL, NULL, &brief, &none);
    case 3:
        return epoll_pwait(epoll_create1(EPOLL_CLOEXEC), &event, 1, 5, &none);
    default:
        return epoll_pwait2(epoll_create1(EPOLL_CLOEXEC), &event, 1, &brief, &none);
    }
}

START_TEST(an_open_mask_does_not_let_ours_in)
{
    make_ours_pending();
    ck_assert_int_eq(wait_in_form(_i), 0);
    ck_assert(!ours_ran);
}
END_TEST

START_TEST(sigsuspend_waits_for_the_programs_signal)
{
    make_ours_pending();
    signal(SIGWINCH, program_handler);
    kill(getpid(), SIGWINCH);
    sigsuspend(&none);
    ck_assert(programs_ran == SIGWINCH && !ours_ran);
}
END_TEST

START_TEST(the_guard_stands_down_for_the_programs_handler)
{
    make_ours_pending();
    signal(SIGURG, program_handler);
    sigsuspend(&none);
    ck_assert_int_eq(programs_ran, SIGURG);
}
END_TEST

/* A thread's own signals are taken before the process's, so ours is first in line. */
START_TEST(sigwait_passes_over_ours)
{
    make_ours_pending();
    int sent = _i & 1 ? SIGURG : SIGWINCH, taken = 0;
    kill(getpid(), sent);
    siginfo_t info = {.si_code = SI_USER};
    if (_i & 2)
        taken = sigwaitinfo(&all, &info);
    else
        ck_assert_int_eq(sigwait(&all, &taken), 0);
    ck_assert(taken == sent && info.si_code == SI_USER);
}
END_TEST

START_TEST(sigtimedwait_lasts_its_time)
{
    make_ours_pending();
    uint64_t began = wall_ns();
    int result = sigtimedwait(&all, NULL, &brief);
    ck_assert(result == -1 && errno == EAGAIN);
    ck_assert_uint_ge(wall_ns() - began, (uint64_t)brief.tv_nsec);
}
END_TEST

START_TEST(signalfd_does_not_report_ours)
{
    make_ours_pending();
    int descriptor = signalfd(-1, &all, SFD_NONBLOCK | SFD_CLOEXEC);
    kill(getpid(), SIGWINCH);
    struct signalfd_siginfo taken[2];
    ck_assert_int_eq(read(descriptor, taken, sizeof taken), sizeof taken[0]);
    ck_assert_int_eq(taken[0].ssi_signo, SIGWINCH);
}
END_TEST

void add_signal_guard_tests(Suite *suite)
{
    TCase *tests = add_case(suite, "signals");
    tcase_add_loop_test(tests, an_open_mask_does_not_let_ours_in, 0, 5);
    tcase_add_test(tests, sigsuspend_waits_for_the_programs_signal);
    tcase_add_test(tests, the_guard_stands_down_for_the_programs_handler);
    tcase_add_loop_test(tests, sigwait_passes_over_ours, 0, 4);
    tcase_add_test(tests, sigtimedwait_lasts_its_time);
    tcase_add_test(tests, signalfd_does_not_report_ours);
}
