#include "process/background.h"

#include <linux/capability.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "runtime/clock.h"
#include "runtime/thread.h"
#include "tests/interpose/cases.h"
#include "tests/support/work.h"

#define NOBODY 65534

int capset(struct __user_cap_header_struct *header, const struct __user_cap_data_struct *sets);

static struct background *worker;
static sem_t stepped;

/* What the last step found. */
static struct {
    pid_t tid;
    uid_t user;
    unsigned depth;
    sigset_t mask;
    char name[THREAD_NAME_SIZE];
} seen;

static uint64_t look_around(void *sleep_ns)
{
    seen.tid = gettid();
    seen.user = (uid_t)syscall(SYS_getuid);
    seen.depth = this_thread.profiler_depth;
    pthread_sigmask(SIG_BLOCK, NULL, &seen.mask);
    prctl(PR_GET_NAME, seen.name);
    sem_post(&stepped);
    return sleep_ns ? *(uint64_t *)sleep_ns : BACKGROUND_UNTIL_WOKEN;
}

static void start(background_step step, void *argument)
{
    sem_init(&stepped, 0, 0);
    ck_assert_int_eq(background_start("prof-test", step, argument, &worker), PROF_OK);
    sem_wait(&stepped);
}

static void step_again(void)
{
    background_wake(worker);
    sem_wait(&stepped);
}

static unsigned thread_count(void)
{
    struct stat folder;
    ck_assert(stat("/proc/self/task", &folder) == 0);
    return (unsigned)folder.st_nlink - 2;
}

START_TEST(it_is_ours_and_takes_no_signal)
{
    start(look_around, NULL);
    ck_assert(background_owns(seen.tid) && !background_owns(gettid()));
    ck_assert_str_eq(seen.name, "prof-test");
    ck_assert_uint_gt(seen.depth, 0);
    ck_assert(sigismember(&seen.mask, SIGTERM) && sigismember(&seen.mask, SIGURG) && sigismember(&seen.mask, SIGRTMAX));
    background_stop(worker);
    background_stop(NULL);
    ck_assert(!background_owns(seen.tid));
    ck_assert_uint_eq(thread_count(), 1);
}
END_TEST

START_TEST(it_sleeps_as_long_as_the_step_says)
{
    uint64_t sleep_ns = 10 * NS_PER_MS, began = wall_ns();
    start(look_around, &sleep_ns);
    for (int step = 0; step < 3; step++)
        sem_wait(&stepped);
    ck_assert_uint_ge(wall_ns() - began, 3 * sleep_ns);
    background_stop(worker);
}
END_TEST

START_TEST(no_wake_is_lost)
{
    start(look_around, NULL);
    for (int step = 0; step < 300; step++)
        step_again();
    background_stop(worker);
    ck_assert_int_eq(sem_trywait(&stepped), -1);
}
END_TEST

static uint64_t compute(void *spent_ns)
{
    *(uint64_t *)spent_ns = CPU_NS_OF(COMPUTE_US(5000));
    return look_around(NULL);
}

START_TEST(its_cpu_time_outlasts_it)
{
    uint64_t spent_ns;
    start(compute, &spent_ns);
    uint64_t running_ns = background_cpu_ns();
    ck_assert_uint_ge(running_ns, spent_ns);
    background_stop(worker);
    ck_assert_uint_ge(background_cpu_ns(), running_ns);
}
END_TEST

static uint64_t stop_self(void *unused)
{
    background_stop(worker);
    worker = NULL;
    return look_around(unused);
}

START_TEST(a_step_can_stop_its_own_thread)
{
    start(stop_self, NULL);
    while (thread_count() > 1)
        usleep(1000);
    ck_assert(!background_owns(seen.tid));
}
END_TEST

START_TEST(a_forked_child_starts_afresh)
{
    start(look_around, NULL);
    pid_t child = fork();
    if (child == 0) {
        bool is_clean = !background_owns(seen.tid) && background_cpu_ns() == 0;
        background_stop(worker);
        start(look_around, NULL);
        background_stop(worker);
        _exit(!is_clean);
    }
    ck_assert_int_eq(wait_for(child), 0);
    step_again();
    background_stop(worker);
}
END_TEST

static void *outlive_main(void *unused)
{
    usleep(300000);
    write_file("last thread", "");
    return unused;
}

static void use_worker_at_exit(void)
{
    step_again();
    background_stop(worker);
    if (file_exists("last thread"))
        write_file("exit handler", "");
    if (IS_SANITIZED) /* what Check allocated was reachable only from the main thread, and now looks leaked */
        _exit(0);
}

START_TEST(the_process_ends_with_the_programs_last_thread)
{
    pid_t child = fork();
    if (child == 0) {
        start(look_around, NULL);
        atexit(use_worker_at_exit);
        pthread_t thread;
        pthread_create(&thread, NULL, outlive_main, NULL);
        pthread_detach(thread);
        pthread_exit(NULL);
    }
    ck_assert_int_eq(wait_for(child), 0);
    ck_assert(file_exists("exit handler"));
}
END_TEST

/* The kernel allows this flag, which needs no privilege, only in a process with one thread. */
START_TEST(unshare_finds_one_thread)
{
    int unprofiled = unshare(CLONE_THREAD);
    start(look_around, NULL);
    for (int round = 0; round < 50; round++) {
        pid_t earlier = seen.tid;
        ck_assert_int_eq(unshare(CLONE_THREAD), unprofiled);
        step_again();
        ck_assert(seen.tid != earlier && background_owns(seen.tid));
    }
    background_stop(worker);
}
END_TEST

static uint64_t start_another_when_parked(void *other)
{
    sem_post(&stepped);
    while (!background_should_yield())
        usleep(100);
    if (!*(struct background **)other)
        background_start("prof-other", look_around, NULL, other);
    return BACKGROUND_UNTIL_WOKEN;
}

START_TEST(a_step_may_start_a_thread_while_parking_waits_for_it)
{
    struct background *other = NULL;
    start(start_another_when_parked, &other);
    ck_assert_int_eq(setuid(getuid()), 0);
    sem_wait(&stepped);
    ck_assert_str_eq(seen.name, "prof-other");
    background_stop(worker);
    background_stop(other);
}
END_TEST

/* An ordinary user gets capabilities to drop from a user namespace; where those are refused there are none to keep. */
static void gain_capabilities(void)
{
    if (geteuid() != 0 && unshare(CLONE_NEWUSER) != 0)
        fputs("No user namespace can be made, so capabilities are dropped from an empty set\n", stderr);
}

static struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};

static bool worker_has_capabilities(void)
{
    step_again();
    struct __user_cap_data_struct sets[2];
    ck_assert(syscall(SYS_capget, &(struct __user_cap_header_struct){header.version, seen.tid}, sets) == 0);
    return sets[0].permitted || sets[1].permitted;
}

START_TEST(dropped_capabilities_are_not_kept)
{
    static const struct __user_cap_data_struct nothing[2];
    gain_capabilities();
    start(look_around, NULL);
    int dumpable = prctl(PR_GET_DUMPABLE);
    ck_assert_int_eq(_i ? syscall(SYS_capset, &header, nothing) : capset(&header, nothing), 0);
    if (_i)
        usleep(30000);
    ck_assert(!worker_has_capabilities());
    ck_assert_int_eq(prctl(PR_GET_DUMPABLE), dumpable);
    /* glibc would abort if this failed here and succeeded there. */
    ck_assert_int_eq(setgid(getgid() + 1), -1);
    background_stop(worker);
}
END_TEST

/* As daemons do it: keep capabilities across setuid, take them up again, and change the group afterwards. */
START_TEST(a_change_of_user_with_kept_capabilities_does_not_abort)
{
    uid_t user = geteuid() == 0 ? NOBODY : getuid();
    gid_t group = geteuid() == 0 ? NOBODY : getgid();
    start(look_around, NULL);
    ck_assert(prctl(PR_SET_KEEPCAPS, 1) == 0 && setresuid(user, user, user) == 0);
    struct __user_cap_data_struct sets[2];
    ck_assert(syscall(SYS_capget, &header, sets) == 0);
    sets[0].effective = sets[0].permitted;
    ck_assert(syscall(SYS_capset, &header, sets) == 0);
    ck_assert_int_eq(setresgid(group, group, group), 0);
    step_again();
    ck_assert_uint_eq(seen.user, user);
    background_stop(worker);
    prctl(PR_SET_DUMPABLE, 1); /* or a leak checker can't attach */
}
END_TEST

void add_background_tests(Suite *suite)
{
    TCase *tests = add_case(suite, "background");
    tcase_add_test(tests, it_is_ours_and_takes_no_signal);
    tcase_add_test(tests, it_sleeps_as_long_as_the_step_says);
    tcase_add_test(tests, no_wake_is_lost);
    tcase_add_test(tests, its_cpu_time_outlasts_it);
    tcase_add_test(tests, a_step_can_stop_its_own_thread);
    tcase_add_test(tests, a_forked_child_starts_afresh);
    tcase_add_test(tests, the_process_ends_with_the_programs_last_thread);
    tcase_add_test(tests, unshare_finds_one_thread);
    tcase_add_test(tests, a_step_may_start_a_thread_while_parking_waits_for_it);
    tcase_add_loop_test(tests, dropped_capabilities_are_not_kept, 0, 2);
    tcase_add_test(tests, a_change_of_user_with_kept_capabilities_does_not_abort);
}
