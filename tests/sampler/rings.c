/* Threads that signals can't reach are sampled through ring buffers. */
#include <fcntl.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/resource.h>

#include "collectors/sampler/high_descriptors.h"
#include "collectors/sampler/perf_ring.h"
#include "collectors/sampler/seccomp.h"
#include "process/signal_set.h"
#include "tests/sampler/sampling.h"

static volatile sig_atomic_t signals_received;

static void count_signal(int number)
{
    (void)number;
    signals_received++;
}

/* As Go's runtime does. */
static void start_with_every_signal_taken(prof_options options)
{
    skip_if(!has_perf_events(), NO_PERF_EVENTS);
    const int taken[] = {SIGURG, SIGSTKFLT, SIGPWR, SIGPROF};
    for (size_t index = 0; index < sizeof taken / sizeof *taken; index++)
        signal(taken[index], count_signal);
    start_sampling(options);
    usleep(20000); /* for the rings to be opened */
}

static uint64_t spent_by_worker;

static void *work(void *unused)
{
    spent_by_worker = second_job(250000);
    return unused;
}

START_TEST(a_program_that_takes_every_signal_is_sampled_without_one)
{
    size_t descriptors = count_entries("/proc/self/fd");
    start_with_every_signal_taken(PROF_OPTIONS());
    uint64_t first = first_job(60000);
    pthread_join(start_thread(work, NULL), NULL);
    ck_assert_uint_eq(count_entries("/proc/self/fd"), descriptors);
    const prof_profile *profile = stop_session();
    ck_assert_str_eq(profile->heading.engine, "perf");
    assert_near(time_in_both(profile, "main", "first_job"), first, first + spent_by_worker, 5);
    assert_near(time_in_both(profile, "work", "second_job"), spent_by_worker, first + spent_by_worker, 5);
    ck_assert_int_eq(signals_received, 0);
}
END_TEST

static sem_t go;

static void *work_when_told(void *unused)
{
    sem_wait(&go);
    return work(unused);
}

static pthread_t start_masked_worker(void)
{
    skip_if(!has_perf_events(), NO_PERF_EVENTS);
    sem_init(&go, 0, 0);
    signal_bits former = change_kernel_mask(SIG_BLOCK, ALL_SIGNALS);
    pthread_t worker = start_thread(work_when_told, NULL);
    change_kernel_mask(SIG_SETMASK, former);
    return worker;
}

START_TEST(a_thread_that_blocked_signals_before_the_session_is_sampled)
{
    pthread_t worker = start_masked_worker();
    START();
    usleep(20000);
    sem_post(&go);
    pthread_join(worker, NULL);
    const prof_profile *profile = stop_session();
    assert_near(time_in_both(profile, "work_when_told", "second_job"), spent_by_worker, spent_by_worker, 5);
    ck_assert(!has_note(profile, "No samples came"));
}
END_TEST

static void *work_through_an_audit(void *unused)
{
    second_job(900000);
    return unused;
}

/* An interval that matches a loop's period sees one point of it, for as long as it lasts. */
START_TEST(the_event_of_a_thread_on_timers_keeps_no_interval_for_long)
{
    skip_if(seccomp_is_filtering(), "there are no audits under a seccomp filter");
    start_masked_worker();                                  /* a scope has audits only once it has needed a ring */
    const rlim_t limit = 2 * SHARE_OF_DESCRIPTOR_LIMIT - 1; /* enough for one event, so a new thread has a timer */
    ck_assert_int_eq(setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit, limit}), 0);
    START(.hz = 100, .timeline = true);
    pthread_join(start_thread(work_through_an_audit, NULL), NULL);
    const prof_profile *profile = stop_session();
    struct timespec tick;
    clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
    uint64_t samples = 0, intervals = 0, repeats = 0, last_ns = 0;
    for (size_t index = 0; index < profile->timeline.event_count; index++) {
        const struct timeline_event *event = &profile->timeline.events[index];
        if (event->kind != TIMELINE_SAMPLE || event->value % timespec_ns(tick) == 0)
            continue;
        samples++;
        repeats = event->value == last_ns ? repeats + 1 : 0;
        intervals += repeats == 3; /* a lone weight is no interval */
        last_ns = event->value;
    }
    ck_assert_uint_gt(samples, 20);
    ck_assert_uint_lt(samples, 16 * intervals);
}
END_TEST

START_TEST(a_pause_is_left_out)
{
    start_with_every_signal_taken(PROF_OPTIONS());
    uint64_t spent = 0;
    for (int pass = 0; pass < 30; pass++) {
        spent += first_job(8000);
        prof_pause();
        second_job(2000);
        prof_resume();
    }
    const prof_profile *profile = stop_session();
    assert_near(time_in(profile, "first_job"), spent, spent, 5);
    ck_assert_uint_eq(time_in(profile, "second_job"), 0);
}
END_TEST

KEPT static uint64_t under_kibibytes(size_t count)
{
    volatile char room[count << 10];
    room[0] = 0;
    for (size_t at = 512; at < sizeof room; at += 512)
        room[at] = 1;
    return first_job(150000) + (uint64_t)room[0];
}

START_TEST(the_copy_grows_with_the_stack_and_a_cut_is_marked)
{
    start_with_every_signal_taken(PROF_OPTIONS());
    uint64_t spent = under_kibibytes(_i ? 100 : 40);
    const prof_profile *profile = stop_session();
    ck_assert_uint_gt(time_in_both(profile, _i ? "[truncated]" : "main", "first_job"), spent * 2 / 3);
    if (_i)
        ck_assert(has_note(profile, "63 KiB"));
}
END_TEST

KEPT static uint64_t read_zeros(void)
{
    static char block[4 << 20];
    int zeros = open("/dev/zero", O_RDONLY | O_CLOEXEC);
    uint64_t began = thread_cpu_ns();
    while (thread_cpu_ns() - began < 125 * NS_PER_MS && read(zeros, block, sizeof block) > 0)
        continue;
    close(zeros);
    return thread_cpu_ns() - began;
}

START_TEST(system_time_is_placed_or_else_noted)
{
    start_with_every_signal_taken(PROF_OPTIONS());
    uint64_t user = first_job(125000), system = read_zeros();
    const prof_profile *profile = stop_session();
    assert_near(time_in(profile, "first_job"), user, user + system, 5);
    bool is_noted = has_note(profile, "System time is under [unsampled]");
    uint64_t placed = time_in(profile, "read_zeros"); /* never quite none, as a sanitizer checks each block */
    assert_near(placed + (is_noted ? time_in(profile, "[unsampled]") : 0), system, user + system, 5);
}
END_TEST

START_TEST(labels_are_noted_as_missing)
{
    start_with_every_signal_taken(PROF_OPTIONS());
    {
        PROFILE_LABEL("route", "/home");
        first_job(60000);
    }
    ck_assert(has_note(stop_session(), "has no labels"));
}
END_TEST

static void count_sample(const struct ring_sample *sample, void *count)
{
    ck_assert_uint_le(sample->time_ns, wall_ns());
    ck_assert_uint_gt(sample->time_ns, wall_ns() - 60 * NS_PER_S);
    ++*(size_t *)count;
}

/* Six records of this size don't fill the ring evenly, so later ones wrap around. */
START_TEST(a_ring_that_was_full_says_so_and_goes_on)
{
    skip_if(!has_perf_events(), NO_PERF_EVENTS);
    static uint64_t scratch[RING_MAX_RECORD_SIZE / sizeof(uint64_t)];
    struct perf_ring ring;
    ck_assert_int_eq(perf_ring_open(&ring, &(struct ring_request){0, NS_PER_MS, 10000, 64 << 10}), 0);
    for (int round = 0; round < 3; round++) {
        size_t count = 0;
        first_job(20000);
        ck_assert(!perf_ring_read(&ring, &(struct ring_reader){count_sample, &count, scratch}));
        ck_assert_uint_ge(count, perf_ring_capacity(&ring) - 1);
    }
    perf_ring_close(&ring);
}
END_TEST

/* Every user may lock about half a mebibyte for each CPU, whatever the limit. Root may lock any amount. */
START_TEST(a_lack_of_locked_memory_is_noted)
{
    skip_if(!has_perf_events(), NO_PERF_EVENTS);
    ck_assert_int_eq(setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){0, 0}), 0);
    struct perf_ring ring;
    int error = 0;
    for (long rings = 0; error == 0 && rings < 16 * sysconf(_SC_NPROCESSORS_CONF); rings++)
        error = perf_ring_open(&ring, &(struct ring_request){0, 100 * NS_PER_S, 8, 64 << 10});
    start_with_every_signal_taken(PROF_OPTIONS());
    uint64_t spent = first_job(250000);
    const prof_profile *profile = stop_session();
    assert_near(time_in(profile, error ? "[unsampled]" : "first_job"), spent, spent, 5);
    ck_assert_int_eq(has_note(profile, "Raise ulimit -l"), error == ENOMEM);
}
END_TEST

void add_ring_tests(TCase *tests)
{
    tcase_add_test(tests, a_program_that_takes_every_signal_is_sampled_without_one);
    tcase_add_test(tests, a_thread_that_blocked_signals_before_the_session_is_sampled);
    tcase_add_test(tests, the_event_of_a_thread_on_timers_keeps_no_interval_for_long);
    tcase_add_test(tests, a_pause_is_left_out);
    tcase_add_loop_test(tests, the_copy_grows_with_the_stack_and_a_cut_is_marked, 0, 2);
    tcase_add_test(tests, system_time_is_placed_or_else_noted);
    tcase_add_test(tests, labels_are_noted_as_missing);
    tcase_add_test(tests, a_ring_that_was_full_says_so_and_goes_on);
    tcase_add_test(tests, a_lack_of_locked_memory_is_noted);
}
