/* Threads that block signals are sampled, and the program can't tell that its masks are not the kernel's. */
#include <setjmp.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/wait.h>

#include "process/signal_set.h"
#include "runtime/random.h"
#include "tests/sampler/sampling.h"

static void block_all(sigset_t *former)
{
    sigset_t all;
    sigfillset(&all);
    sigdelset(&all, SIGALRM); /* Check's timeout */
    pthread_sigmask(SIG_BLOCK, &all, former);
}

static bool appears_blocked(int number)
{
    sigset_t mask;
    return sigprocmask(SIG_BLOCK, NULL, &mask) == 0 && sigismember(&mask, number);
}

static int signal_of(prof_engine engine)
{
    return engine == PROF_ENGINE_ITIMER ? SIGPROF : SIGURG;
}

static uint64_t second_ns;

static void *work_as_started(void *number)
{
    second_ns = second_job(240000);
    return appears_blocked((int)(intptr_t)number) ? number : NULL;
}

static void *block_then_work(void *number)
{
    block_all(NULL);
    return work_as_started(number);
}

START_TEST(a_thread_that_blocks_every_signal_is_sampled)
{
    enum {
        BLOCKS_ITSELF,
        INHERITS,
        INHERITS_FROM_BEFORE
    } way = _i / ENGINES;
    void *number = (void *)(intptr_t)signal_of(engines[_i % ENGINES]), *seen;
    if (way == INHERITS_FROM_BEFORE)
        block_all(NULL);
    START(.engine = engines[_i % ENGINES]);
    if (way == INHERITS)
        block_all(NULL);
    pthread_t worker = start_thread(way == BLOCKS_ITSELF ? block_then_work : work_as_started, number);
    uint64_t first = first_job(160000);
    pthread_join(worker, &seen);
    const prof_profile *profile = stop_session();
    assert_near(time_in(profile, "second_job"), second_ns, first + second_ns, 3);
    assert_near(time_in(profile, "first_job"), first, first + second_ns, 3);
    ck_assert_ptr_eq(seen, number);
    ck_assert_int_eq(appears_blocked((int)(intptr_t)number), way != BLOCKS_ITSELF);
}
END_TEST

START_TEST(the_program_reads_the_mask_that_it_set)
{
    static const int numbers[] = {SIGURG, SIGUSR1, SIGHUP};
    static const int ways[] = {SIG_BLOCK, SIG_UNBLOCK, SIG_SETMASK};
    uint64_t random = 1;
    signal_bits expected = change_kernel_mask(SIG_BLOCK, 0);
    int wrong = 0;
    START();
    for (int step = 0; step < 4000; step++) {
        if (step == 3000)
            stop_session();
        sigset_t set, former;
        sigemptyset(&set);
        for (size_t index = 0; index < 3; index++)
            if (random_below(&random, 2))
                sigaddset(&set, numbers[index]);
        int how = ways[random_below(&random, 3)];
        wrong += (step % 2 ? sigprocmask : pthread_sigmask)(how, &set, &former) != 0 || BITS_OF(&former) != expected;
        expected = how == SIG_BLOCK     ? expected | BITS_OF(&set)
                   : how == SIG_UNBLOCK ? expected & ~BITS_OF(&set)
                                        : BITS_OF(&set);
        wrong += change_kernel_mask(SIG_BLOCK, 0) != (step < 3000 ? expected & ~signal_bit(SIGURG) : expected);
    }
    ck_assert_int_eq(wrong, 0);
}
END_TEST

static void block_in_handler(int number)
{
    (void)number;
    block_all(NULL);
}

START_TEST(jumps_and_handlers_restore_the_mask)
{
    sigset_t none;
    sigjmp_buf place;
    signal(SIGUSR1, block_in_handler);
    START();
    raise(SIGUSR1);
    ck_assert(!appears_blocked(SIGURG));
    block_all(&none);
    if (sigsetjmp(place, 1) == 0) {
        sigprocmask(SIG_SETMASK, &none, NULL);
        siglongjmp(place, 1);
    }
    ck_assert(appears_blocked(SIGURG));
    stop_session();
}
END_TEST

/* SIGURG is the bit 0x400000. */
#define BLOCKS_URG "^SigBlk:.*[4-7c-f].....$"
static char *const check_mask[] = {"grep", "-q", BLOCKS_URG, "/proc/self/status", NULL};

static pid_t start_child(int way)
{
    pid_t child = -1;
    if (way == 0)
        return posix_spawnp(&child, "grep", NULL, NULL, check_mask, environ) == 0 ? child : -1;
    /* NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork): it is being tested */
    child = way == 1 ? vfork() : fork();
    if (child == 0 && way == 3)
        _exit(!(change_kernel_mask(SIG_BLOCK, 0) & signal_bit(SIGURG)));
    if (child == 0) {
        execvp("grep", check_mask);
        _exit(2);
    }
    /* NOLINTEND(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork) */
    return child;
}

START_TEST(children_inherit_the_mask_that_the_program_set)
{
    START();
    for (int is_blocked = 0; is_blocked < 2; is_blocked++) {
        if (is_blocked)
            block_all(NULL);
        int status = -1;
        ck_assert_int_gt(waitpid(start_child(_i), &status, 0), 0);
        ck_assert_int_eq(status, W_EXITCODE(!is_blocked, 0));
    }
    uint64_t spent = first_job(40000);
    ck_assert_uint_gt(time_in(stop_session(), "first_job"), spent / 2);
}
END_TEST

START_TEST(a_blocked_signal_that_is_the_programs_stays_pending)
{
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, SIGURG);
    START();
    block_all(NULL);
    ck_assert_int_eq(_i == 0   ? raise(SIGURG)
                     : _i == 1 ? kill(getpid(), SIGURG)
                               : sigqueue(getpid(), SIGURG, (union sigval){7}),
                     0);
    siginfo_t taken;
    ck_assert_int_eq(sigtimedwait(&only, &taken, &(struct timespec){0}), SIGURG);
    ck_assert_int_eq(taken.si_pid, getpid());
    ck_assert(_i != 2 || taken.si_value.sival_int == 7);
    ck_assert(appears_blocked(SIGURG));
    stop_session();
}
END_TEST

/* A sample that falls due while the program's signal is being put back would swallow it. */
START_TEST(samples_do_not_displace_the_programs_signal)
{
    sigset_t only, former;
    sigemptyset(&only);
    sigaddset(&only, SIGURG);
    START(.hz = 4000);
    int lost = 0;
    for (int round = 0; round < 20000; round++) {
        block_all(&former);
        raise(SIGURG);
        lost += sigtimedwait(&only, NULL, &(struct timespec){0}) != SIGURG;
        pthread_sigmask(SIG_SETMASK, &former, NULL);
    }
    stop_session();
    ck_assert_int_eq(lost, 0);
}
END_TEST

void add_mask_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_thread_that_blocks_every_signal_is_sampled, 0, 3 * ENGINES);
    tcase_add_test(tests, the_program_reads_the_mask_that_it_set);
    tcase_add_test(tests, jumps_and_handlers_restore_the_mask);
    tcase_add_loop_test(tests, children_inherit_the_mask_that_the_program_set, 0, 4);
    tcase_add_loop_test(tests, a_blocked_signal_that_is_the_programs_stays_pending, 0, 3);
    tcase_add_test(tests, samples_do_not_displace_the_programs_signal);
}
