/* Deep stacks, many stacks, many threads, and few descriptors. */
#include <semaphore.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "process/thread_registry.h"
#include "runtime/arena.h"
#include "runtime/random.h"
#include "tests/sampler/sampling.h"

static sem_t go, ready;
static _Atomic uint64_t spent_by_threads;

KEPT static uint64_t descend(int levels)
{
    return levels > 0 ? descend(levels - 1) : first_job(250000);
}

START_TEST(a_deep_stack_keeps_its_innermost_frames)
{
    START();
    uint64_t spent = descend(5000);
    const prof_profile *profile = stop_session();
    assert_near(time_in_both(profile, "[truncated]", "first_job"), spent, spent, 5);
    ck_assert_uint_eq(time_in_both(profile, "main", "first_job"), 0);
}
END_TEST

KEPT static void spin_deeply(int levels)
{
    if (levels > 0)
        spin_deeply(levels - 1);
    sem_post(&ready);
    pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, NULL); /* NOLINT(cert-pos47-c): as libc does around a wait */
    while (*(volatile int *)&levels == 0)
        continue;
}

static void *spin_until_cancelled(void *unused)
{
    spin_deeply(1000);
    return unused;
}

/* The deep stack keeps the thread in the handler for much of its time. */
START_TEST(a_cancellation_waits_for_the_handler)
{
    skip_if(IS_SANITIZED, "a sanitizer takes the frames that cancellation unwinds for live ones");
    sem_init(&ready, 0, 0);
    START(.hz = 10000);
    for (unsigned round = 0; round < 150; round++) {
        pthread_t thread = start_thread(spin_until_cancelled, NULL);
        sem_wait(&ready);
        usleep(200 + round);
        pthread_cancel(thread);
        pthread_join(thread, NULL);
    }
    stop_session();
    ck_assert_uint_eq(arena_bytes_in_use(), 0); /* a handler that never left would keep them */
}
END_TEST

/* Two call sites at each level, so that the bits of `path` choose the stack. */
KEPT static void wander(uint64_t path, int levels)
{
    if (levels == 0) {
        COMPUTE_US(200);
    } else if (path >> levels % 64 & 1) {
        wander(path, levels - 1);
        __asm__ volatile("nop");
    } else {
        wander(path, levels - 1);
    }
}

START_TEST(past_max_memory_totals_stay_right)
{
    const uint64_t max_memory = 64 * 1024;
    uint64_t random = 1;
    START(.max_memory = max_memory, .hz = 2000);
    uint64_t spent = CPU_NS_OF(for (int walk = 0; walk < 1500; walk++) wander(random_next(&random), 500));
    ck_assert_uint_le(arena_bytes_in_use(), max_memory + ARENA_FLOOR);
    const prof_profile *profile = stop_session();
    ck_assert_uint_gt(time_in(profile, "[overflow]"), spent / 2);
    assert_near(time_in(profile, NULL), spent, spent, 5);
}
END_TEST

static void *do_nothing(void *unused)
{
    return unused;
}

static void come_and_go(int threads)
{
    for (int count = 0; count < threads; count++)
        pthread_join(start_thread(do_nothing, NULL), NULL);
}

static void *work_as_latecomer(void *spent)
{
    pthread_setname_np(pthread_self(), "latecomer");
    *(uint64_t *)spent = second_job(250000);
    return NULL;
}

/* In the crowded period it is pooled with its namesakes, and in a later one it has a number of its own. */
START_TEST(a_thread_has_its_name_after_a_thousand_others)
{
    uint64_t spent;
    start_periods(PROF_OPTIONS(.mode = PROF_MODE_SAMPLE));
    come_and_go(1100);
    if (_i)
        cut_period();
    pthread_join(start_thread(work_as_latecomer, &spent), NULL);
    assert_near(COST(cut_period(), TIME, .thread = "latecomer"), spent, spent, 5);
    prof_discard();
}
END_TEST

/* Set MANY_THREADS for a longer run than the suite can afford. */
START_TEST(the_records_of_ended_threads_are_reclaimed)
{
    const char *wanted = getenv("MANY_THREADS");
    size_t descriptors = count_entries("/proc/self/fd");
    START();
    come_and_go(1100);
    size_t bytes = arena_bytes_in_use();
    come_and_go(wanted ? (int)strtol(wanted, NULL, 10) : 2000);
    ck_assert_uint_le(arena_bytes_in_use(), bytes + (wanted ? 1 << 20 : 1 << 16));
    size_t entries = 0;
    FOR_EACH_THREAD_ENTRY(entry)
        entries++;
    ck_assert_uint_le(entries, 4);
    ck_assert_uint_le(count_entries("/proc/self/fd"), descriptors + 1);
    stop_session();
    ck_assert_uint_eq(count_entries("/proc/self/fd"), descriptors);
    ck_assert_uint_eq(arena_bytes_in_use(), 0);
}
END_TEST

static void *work_when_told(void *unused)
{
    sem_post(&ready);
    sem_wait(&go);
    spent_by_threads += second_job(30000);
    return unused;
}

START_TEST(the_program_keeps_descriptors_to_spare)
{
    enum {
        THREADS = 24,
        LIMIT = 48
    };
    sem_init(&go, 0, 0);
    sem_init(&ready, 0, 0);
    ck_assert_int_eq(setrlimit(RLIMIT_NOFILE, &(struct rlimit){LIMIT, LIMIT}), 0);
    size_t before = count_entries("/proc/self/fd");
    pthread_t threads[THREADS];
    START();
    for (int index = 0; index < THREADS; index++) {
        threads[index] = start_thread(work_when_told, NULL);
        sem_wait(&ready);
    }
    ck_assert_uint_le(count_entries("/proc/self/fd"), before + LIMIT / 8);
    for (int index = 0; index < THREADS; index++)
        sem_post(&go);
    for (int index = 0; index < THREADS; index++)
        pthread_join(threads[index], NULL);
    const prof_profile *profile = stop_session();
    ck_assert(has_note(profile, "descriptors to spare") == has_perf_events());
    assert_near(time_in(profile, "second_job"), spent_by_threads, spent_by_threads, 5);
}
END_TEST

START_TEST(without_timers_the_start_fails_with_the_cure)
{
    struct rlimit usual;
    ck_assert_int_eq(getrlimit(RLIMIT_SIGPENDING, &usual), 0);
    ck_assert_int_eq(setrlimit(RLIMIT_SIGPENDING, &(struct rlimit){0, usual.rlim_max}), 0);
    ck_assert_int_eq(prof_start(&PROF_OPTIONS(.output = "x", .engine = PROF_ENGINE_TIMER)), PROF_ERR_UNAVAILABLE);
    ck_assert_contains(prof_last_error(), "ulimit -i");
    START();
    ck_assert_str_eq(stop_session()->heading.engine, "itimer");
    setrlimit(RLIMIT_SIGPENDING, &usual); /* Check needs a timer too */
}
END_TEST

START_TEST(the_program_keeps_address_space_to_spare)
{
    skip_if(IS_SANITIZED, "a sanitizer's shadow memory exceeds any limit on address space");
    const size_t limit = (size_t)512 << 20;
    ck_assert_int_eq(setrlimit(_i ? RLIMIT_DATA : RLIMIT_AS, &(struct rlimit){limit, limit}), 0);
    START(.collect = PROF_COLLECT_TIME | PROF_COLLECT_HEAP | PROF_COLLECT_LOCKS);
    void *most = mmap(NULL, limit / 4 * 3, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    first_job(20000);
    ck_assert_ptr_ne(most, MAP_FAILED);
    munmap(most, limit / 4 * 3);
    ck_assert_uint_gt(samples_in(stop_session(), "first_job"), 0);
}
END_TEST

void add_limit_tests(TCase *tests)
{
    tcase_add_test(tests, a_deep_stack_keeps_its_innermost_frames);
    tcase_add_test(tests, a_cancellation_waits_for_the_handler);
    tcase_add_test(tests, past_max_memory_totals_stay_right);
    tcase_add_loop_test(tests, a_thread_has_its_name_after_a_thousand_others, 0, 2);
    tcase_add_test(tests, the_records_of_ended_threads_are_reclaimed);
    tcase_add_test(tests, the_program_keeps_descriptors_to_spare);
    tcase_add_loop_test(tests, the_program_keeps_address_space_to_spare, 0, 2);
    tcase_add_test(tests, without_timers_the_start_fails_with_the_cure);
}
