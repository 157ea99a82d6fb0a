/* clock=wall shows where threads wait. */
#include <poll.h>
#include <sched.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "process/thread_registry.h"
#include "runtime/task_file.h"
#include "tests/sampler/sampling.h"

#define WALL_NS_OF(statement)       \
    __extension__({                 \
        uint64_t from_ = wall_ns(); \
        statement;                  \
        wall_ns() - from_;          \
    })

void unoptimised_outer(unsigned us);

static sem_t go;

KEPT static void sleeps(unsigned us)
{
    usleep(us);
}

KEPT static void *idles(void *unused)
{
    pthread_setname_np(pthread_self(), "idle");
    sem_wait(&go);
    return unused;
}

static uint64_t time_in_state(const prof_profile *profile, const char *function, enum run_state state)
{
    return COST(profile, TIME, .function = function, .states = 1u << state);
}

static uint64_t time_waiting(const prof_profile *profile)
{
    return time_in_state(profile, NULL, STATE_WAITING);
}

START_TEST(waits_have_whole_stacks_and_are_told_from_work)
{
    START(.clock = PROF_CLOCK_WALL, .engine = engines[_i]);
    uint64_t worked = WALL_NS_OF(first_job(80000));
    uint64_t slept = WALL_NS_OF(sleeps(200000));
    uint64_t unoptimised = WALL_NS_OF(unoptimised_outer(150000));
    const prof_profile *profile = stop_session();
    uint64_t whole = worked + slept + unoptimised;
    assert_near(time_in(profile, "first_job"), worked, whole, 12);
    assert_near(time_in_both(profile, "main", "sleeps"), slept, whole, 5);
    assert_near(time_in_both(profile, "main", "unoptimised_outer"), unoptimised, whole, 5);
    assert_near(time_waiting(profile), slept + unoptimised, whole, 5);
    assert_near(time_in(profile, NULL), whole, whole, 5);
}
END_TEST

START_TEST(the_cpu_clock_leaves_waits_out)
{
    START();
    sleeps(100000);
    const prof_profile *profile = stop_session();
    ck_assert_uint_lt(time_in(profile, NULL), 20 * NS_PER_MS);
    ck_assert_uint_eq(time_waiting(profile), 0);
}
END_TEST

START_TEST(a_thread_that_waits_throughout_is_seen)
{
    sem_init(&go, 0, 0);
    pthread_t idler = start_thread(idles, NULL);
    usleep(50000);
    START(.clock = PROF_CLOCK_WALL);
    uint64_t elapsed = WALL_NS_OF(sleeps(500000));
    const prof_profile *profile = stop_session();
    sem_post(&go);
    pthread_join(idler, NULL);
    assert_near(time_in(profile, "idles"), elapsed, elapsed, 5);
    assert_near(time_of_thread(profile, "idle"), elapsed, elapsed, 5);
    ck_assert_uint_eq(time_of_thread(profile, "prof-sampler"), 0);
}
END_TEST

static atomic_bool is_crowded = true;

static void *crowd(void *unused)
{
    usleep(10000);
    for (uint64_t end = wall_ns() + 500 * NS_PER_MS; is_crowded && wall_ns() < end;)
        continue;
    return unused;
}

/* The threads of the profiler that were started before this stay free to use another CPU. */
static pthread_t start_crowding(void)
{
    stay_on_this_cpu();
    return start_thread(crowd, NULL);
}

/* By the kernel's own count. */
static uint64_t queued_ns(void)
{
    char text[96] = "", *second;
    FILE *file = fopen("/proc/thread-self/schedstat", "re");
    ck_assert(file && fgets(text, sizeof text, file) && fclose(file) == 0);
    strtoull(text, &second, 10);
    return strtoull(second, NULL, 10);
}

START_TEST(queueing_is_charged_to_the_code_that_was_preempted)
{
    skip_if(!has_perf_events(), NO_PERF_EVENTS); /* on a shared CPU, a thread may get far from its share of ticks */
    START(.clock = PROF_CLOCK_WALL, .threads = PROF_THREADS_CURRENT);
    uint64_t began = wall_ns(), before = queued_ns();
    first_job(80000);
    uint64_t alone = queued_ns() - before;
    sleeps(50000);
    pthread_t crowder = start_crowding();
    before = queued_ns();
    uint64_t ran = second_job(80000), crowded = queued_ns() - before, whole = wall_ns() - began;
    const prof_profile *profile = stop_session();
    is_crowded = false;
    pthread_join(crowder, NULL);
    ck_assert_uint_gt(crowded, ran / 3);
    assert_near(time_in_state(profile, "second_job", STATE_RUNNING), ran, whole, 5);
    assert_near(time_in_state(profile, "second_job", STATE_QUEUED), crowded, whole, 10);
    assert_near(time_in_state(profile, "first_job", STATE_QUEUED), alone, whole, 5);
}
END_TEST

KEPT static void naps(void)
{
    for (uint64_t end = wall_ns() + 800 * NS_PER_MS; wall_ns() < end;)
        usleep(1000);
}

/* A thread of this policy does not preempt another when it wakes. */
START_TEST(queueing_after_a_wakeup_is_charged_to_the_wait)
{
    START(.clock = PROF_CLOCK_WALL, .threads = PROF_THREADS_CURRENT);
    pthread_t crowder = start_crowding();
    ck_assert_int_eq(sched_setscheduler(0, SCHED_IDLE, &(struct sched_param){0}), 0);
    uint64_t before = queued_ns(), whole = WALL_NS_OF(naps()), queued = queued_ns() - before;
    is_crowded = false;
    const prof_profile *profile = stop_session();
    pthread_join(crowder, NULL);
    ck_assert_uint_gt(queued, whole / 5);
    assert_near(time_in_state(profile, "naps", STATE_QUEUED), queued, whole, 15);
    assert_near(time_in_state(profile, "naps", STATE_WAITING), whole - queued, whole, 15);
}
END_TEST

static uint64_t own_time_of(const prof_profile *profile, const char *part_of_name)
{
    uint64_t total = 0;
    for (size_t index = 0; index < profile->sample_count; index++)
        if (strstr(profile->functions[node_function(profile, profile->samples[index].node)].name, part_of_name))
            total += profile->metrics[0].values[index];
    return total;
}

START_TEST(a_wait_ends_in_the_function_that_libc_exports)
{
    sem_init(&go, 0, 0);
    pthread_t idler = start_thread(idles, NULL);
    usleep(20000);
    START(.clock = PROF_CLOCK_WALL);
    uint64_t polled = WALL_NS_OF(poll(NULL, 0, 60)), slept = WALL_NS_OF(sleeps(60000));
    const prof_profile *profile = stop_session();
    sem_post(&go);
    pthread_join(idler, NULL);
    ck_assert_uint_gt(own_time_of(profile, "poll"), polled / 2);
    ck_assert_uint_gt(own_time_of(profile, "nanosleep"), slept / 2);
    ck_assert_uint_gt(own_time_of(profile, "sem_wait"), (polled + slept) / 2);
    if (!skip_part_if(IS_SANITIZED, "a sanitizer calls libc through a pointer"))
        ck_assert_uint_eq(own_time_of(profile, "sem_wait_slow"), 0);
}
END_TEST

static atomic_bool has_forked_all;

static void *start_and_discard(void *unused)
{
    prof_profile *profile;
    while (!has_forked_all)
        if (prof_start(&PROF_OPTIONS(.clock = PROF_CLOCK_WALL, .result = &profile)) == PROF_OK)
            prof_discard();
    return unused;
}

START_TEST(a_child_forked_as_a_session_opens_or_closes_has_its_own_watcher)
{
    skip_if(IS_SANITIZED, "a sanitizer's allocator does not survive a fork while threads allocate");
    pthread_t other = start_thread(start_and_discard, NULL);
    for (unsigned round = 0; round < 60; round++) {
        usleep(300 + 7 * round);
        pid_t child = fork();
        if (child == 0) {
            START(.clock = PROF_CLOCK_WALL);
            _exit(count_entries("/proc/self/task") != 3 || prof_discard() != PROF_OK);
        }
        assert_child_succeeds(child);
    }
    has_forked_all = true;
    pthread_join(other, NULL);
}
END_TEST

START_TEST(brief_waits_between_pauses_add_up)
{
    const uint64_t passes = 400;
    uint64_t slept = 0;
    START(.clock = PROF_CLOCK_WALL);
    for (uint64_t pass = 0; pass < passes; pass++) {
        slept += WALL_NS_OF(sleeps(2000));
        prof_pause();
        unoptimised_outer(300);
        prof_resume();
    }
    const prof_profile *profile = stop_session();
    ck_assert_uint_gt(time_in(profile, "sleeps"), passes * 2000 * NS_PER_US / 2);
    assert_near(time_in(profile, NULL), slept, slept, 5);
    ck_assert_uint_eq(time_in(profile, "unoptimised_outer"), 0);
}
END_TEST

static atomic_int locker;

static void *take_the_registry_lock(void *unused)
{
    locker = gettid();
    sem_wait(&go);
    thread_registry_lock();
    thread_registry_unlock();
    return unused;
}

/* Waits until the thread waits for a futex other than `former`, and returns its address. */
static uintptr_t await_futex(uintptr_t former)
{
    for (;; usleep(1000)) {
        char text[256], *rest;
        if (!locker || task_file_read(locker, "syscall", text, sizeof text) <= 0 ||
            strtol(text, &rest, 10) != SYS_futex)
            continue;
        uintptr_t address = strtoull(rest, NULL, 16);
        if (address != former)
            return address;
    }
}

/* The look at a thread holds that lock, so a thread that wants it would always be found waiting. */
START_TEST(a_wait_for_the_registry_is_told_from_other_waits)
{
    sem_init(&go, 0, 0);
    pthread_t thread = start_thread(take_the_registry_lock, NULL);
    uintptr_t semaphore = await_futex(0);
    thread_registry_lock();
    sem_post(&go);
    uintptr_t lock = await_futex(semaphore);
    thread_registry_unlock();
    pthread_join(thread, NULL);
    ck_assert(thread_registry_has_lock_at(lock) && !thread_registry_has_lock_at(semaphore));
}
END_TEST

START_TEST(the_wall_sampler_ends_with_the_session)
{
    size_t before = count_entries("/proc/self/task");
    START(.clock = PROF_CLOCK_WALL);
    ck_assert_uint_eq(count_entries("/proc/self/task"), before + 2); /* and the relay */
    stop_session();
    /* A joined thread leaves /proc a moment later. */
    for (int tries = 0; tries < 500 && count_entries("/proc/self/task") != before; tries++)
        usleep(10000);
    ck_assert_uint_eq(count_entries("/proc/self/task"), before);
}
END_TEST

static void close_proc(void)
{
    ck_assert_int_eq(geteuid() == 0 ? setuid(65534) : prctl(PR_SET_DUMPABLE, 0), 0);
}

START_TEST(waits_stay_visible_after_a_change_of_user)
{
    START(.clock = PROF_CLOCK_WALL);
    close_proc();
    int dumpable = prctl(PR_GET_DUMPABLE);
    uint64_t slept = WALL_NS_OF(sleeps(200000));
    const prof_profile *profile = stop_session();
    assert_near(time_in_both(profile, "main", "sleeps"), slept, slept, 25);
    ck_assert(!has_note(profile, "/proc/self/task/*/syscall"));
    ck_assert_int_eq(prctl(PR_GET_DUMPABLE), dumpable);
}
END_TEST

START_TEST(waits_that_proc_hides_are_unsampled_with_the_cause)
{
    close_proc();
    START(.clock = PROF_CLOCK_WALL);
    uint64_t slept = WALL_NS_OF(sleeps(400000));
    const prof_profile *profile = stop_session();
    assert_near(time_in(profile, "[unsampled]"), slept, slept, 5);
    ck_assert(has_note(profile, "/proc/self/task/*/syscall"));
}
END_TEST

static bool finds_both_threads(void)
{
    sem_init(&go, 0, 0);
    start_thread(idles, NULL);
    usleep(20000);
    START(.clock = PROF_CLOCK_WALL);
    uint64_t slept = WALL_NS_OF(sleeps(100000));
    const prof_profile *profile = stop_session();
    return time_in(profile, "sleeps") > slept / 2 &&
           COST(profile, TIME, .function = "idles", .thread = "idle") > slept / 2;
}

static int exit_status_of(pid_t child)
{
    int status;
    return waitpid(child, &status, 0) == child && WIFEXITED(status) ? WEXITSTATUS(status) : 1;
}

/* In a child, since the caller of unshare can't start LeakSanitizer's process once the namespace has ended. */
START_TEST(threads_are_found_in_the_proc_of_an_outer_namespace)
{
    const int refused = 77;
    pid_t child = fork();
    if (child == 0) {
        if (unshare(CLONE_NEWUSER | CLONE_NEWPID) != 0)
            _exit(refused);
        prctl(PR_SET_DUMPABLE, 1);
        pid_t first = fork();
        _exit(first == 0 ? !finds_both_threads() : exit_status_of(first));
    }
    int status = exit_status_of(child);
    skip_if(status == refused, "this machine allows no new namespaces");
    ck_assert_int_eq(status, 0);
}
END_TEST

void add_wall_tests(TCase *tests)
{
    tcase_add_loop_test(tests, waits_have_whole_stacks_and_are_told_from_work, 0, THREAD_ENGINES);
    tcase_add_test(tests, queueing_is_charged_to_the_code_that_was_preempted);
    tcase_add_test(tests, queueing_after_a_wakeup_is_charged_to_the_wait);
    tcase_add_test(tests, a_wait_ends_in_the_function_that_libc_exports);
    tcase_add_test(tests, the_cpu_clock_leaves_waits_out);
    tcase_add_test(tests, a_thread_that_waits_throughout_is_seen);
    tcase_add_test(tests, a_wait_for_the_registry_is_told_from_other_waits);
    tcase_add_test(tests, brief_waits_between_pauses_add_up);
    tcase_add_test(tests, a_child_forked_as_a_session_opens_or_closes_has_its_own_watcher);
    tcase_add_test(tests, the_wall_sampler_ends_with_the_session);
    tcase_add_test(tests, waits_stay_visible_after_a_change_of_user);
    tcase_add_test(tests, threads_are_found_in_the_proc_of_an_outer_namespace);
    tcase_add_test(tests, waits_that_proc_hides_are_unsampled_with_the_cause);
}
