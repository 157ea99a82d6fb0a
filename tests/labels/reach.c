/* Labels reach every collector, and get their own durations. */
#include "tests/labels/reach.h"

#include <semaphore.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "model/durations.h"
#include "runtime/clock.h"
#include "tests/labels/labelling.h"

static const struct durations *durations_of(const prof_profile *profile, const char *key, const char *value)
{
    static const struct durations none;
    for (const struct durations *each = profile->durations; each < profile->durations + profile->durations_count;
         each++)
        if (each->function == 0 && strcmp(each->label.key, key) == 0 && strcmp(each->label.value, value) == 0)
            return each;
    return &none;
}

uint64_t blocks_of(const prof_profile *profile, const char *key, const char *value)
{
    return durations_count(durations_of(profile, key, value));
}

static uint64_t compute_under(const char *route, uint64_t us)
{
    PROFILE_LABEL("route", route);
    return CPU_NS_OF(COMPUTE_US(us));
}

START_TEST(they_reach_the_sampler)
{
    uint64_t light_ns = 0, heavy_ns = 0;
    start_session(PROF_OPTIONS(.mode = PROF_MODE_SAMPLE));
    for (int round = 0; round < 3; round++) {
        light_ns += compute_under("light", 40000);
        heavy_ns += compute_under("heavy", 120000);
    }
    const prof_profile *profile = stop_session();
    assert_within(COST(profile, TIME, .label = {"route", "light"}), light_ns, 25);
    assert_within(COST(profile, TIME, .label = {"route", "heavy"}), heavy_ns, 15);
}

static sem_t go;

static KEPT void *sleep_under_label(void *slept_ns)
{
    while (sem_wait(&go) != 0)
        continue;
    PROFILE_LABEL("route", "sleeps");
    uint64_t began_ns = wall_ns();
    usleep(200000);
    *(uint64_t *)slept_ns = wall_ns() - began_ns;
    return NULL;
}

START_TEST(they_reach_the_waits_of_threads_older_and_newer_than_the_session)
{
    uint64_t slept_ns = 0;
    sem_init(&go, 0, 0);
    pthread_t thread = _i ? start_thread(sleep_under_label, &slept_ns) : 0;
    start_session(PROF_OPTIONS(.mode = PROF_MODE_SAMPLE, .clock = PROF_CLOCK_WALL));
    thread = _i ? thread : start_thread(sleep_under_label, &slept_ns);
    sem_post(&go);
    pthread_join(thread, NULL);
    assert_within(COST(stop_session(), TIME, .function = "sleep_under_label", .label = {"route", "sleeps"}), slept_ns,
                  50);
}

START_TEST(they_reach_the_tracer)
{
    start_session(PROF_OPTIONS(.mode = _i ? PROF_MODE_COUNT : PROF_MODE_TRACE));
    traced_work();
    const prof_profile *profile = stop_session();
    ck_assert_uint_eq(COST(profile, CALLS, .function = "traced_step", .label = {"route", NULL}), 1);
    ck_assert_uint_eq(COST(profile, CALLS, .function = "traced_step", .label = {"route", "a"}), 2);
    ck_assert_uint_eq(COST(profile, CALLS, .function = "traced_step", .label = {"route", "b"}), 3);
    ck_assert(_i || COST(profile, TIME, .function = "traced_step", .label = {"route", "b"}) > 500 * NS_PER_US);
}

START_TEST(they_reach_the_live_heap_and_locks)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    void *block;
    start_periods(PROF_OPTIONS(.collect = PROF_COLLECT_HEAP | PROF_COLLECT_LOCKS, .heap_interval = 1));
    {
        PROFILE_LABEL("route", "a");
        block = malloc(123);
        pthread_mutex_lock(&mutex);
        pthread_mutex_timedlock(&mutex, &(struct timespec){.tv_sec = 1});
    }
    const prof_profile *profile = cut_period();
    ck_assert_uint_eq(COST(profile, LOCK_COUNT, .label = {"route", "a"}), 1);
    ck_assert_uint_eq(blocks_of(profile, "route", "a"), 1);
    profile = cut_period();
    ck_assert_uint_eq(COST(profile, LIVE_BYTES, .label = {"route", "a"}), 123);
    ck_assert_uint_eq(blocks_of(profile, "route", "a"), 0);
    prof_discard();
    free(block);
}

static int compare_numbers(const void *left, const void *right)
{
    return (*(const uint64_t *)left > *(const uint64_t *)right) - (*(const uint64_t *)left < *(const uint64_t *)right);
}

/* A block's duration lies between what is measured just inside it and just outside, and a bucket adds 6.25%. */
START_TEST(each_value_gets_its_count_and_percentiles)
{
    enum {
        BLOCKS = 100
    };
    uint64_t inside[BLOCKS], outside[BLOCKS];
    prof_start(&PROF_OPTIONS(.output = "routes.pb.gz", .mode = PROF_MODE_SAMPLE));
    for (int block = 0; block < BLOCKS; block++) {
        uint64_t before_ns = wall_ns();
        {
            PROFILE_LABEL("route", "uneven");
            uint64_t began_ns = wall_ns();
            usleep(block < 90 ? 200 : block < 98 ? 3000 : 20000);
            inside[block] = wall_ns() - began_ns;
        }
        outside[block] = wall_ns() - before_ns;
    }
    prof_stop();
    qsort(inside, BLOCKS, sizeof *inside, compare_numbers);
    qsort(outside, BLOCKS, sizeof *outside, compare_numbers);
    const struct durations *durations = durations_of(load_profile("routes.pb.gz"), "route", "uneven");
    ck_assert_uint_eq(durations_count(durations), BLOCKS);
    for (const unsigned *percent = (const unsigned[]){50, 95, 99, 0}; *percent; percent++) {
        ck_assert_uint_ge(durations_percentile(durations, *percent), inside[*percent - 1] * 93 / 100);
        ck_assert_uint_le(durations_percentile(durations, *percent), outside[*percent - 1] * 107 / 100);
    }
}

static void *label_often(void *unused)
{
    for (int block = 0; block < 20000; block++) {
        const char shard[] = {(char)('a' + block % 20), '\0'};
        PROFILE_LABEL("shard", shard);
        PROFILE_LABEL("route", "shared");
    }
    return unused;
}

START_TEST(periods_lose_no_block_of_any_thread)
{
    pthread_t threads[4];
    uint64_t shared = 0, first_shard = 0;
    start_periods(PROF_OPTIONS(.mode = PROF_MODE_SAMPLE));
    for (size_t index = 0; index < 4; index++)
        threads[index] = start_thread(label_often, NULL);
    for (size_t index = 0; index <= 4; index++) {
        const prof_profile *profile = cut_period();
        shared += blocks_of(profile, "route", "shared");
        first_shard += blocks_of(profile, "shard", "a");
        if (index < 4)
            pthread_join(threads[index], NULL);
    }
    prof_discard();
    ck_assert_uint_eq(shared, 4 * 20000);
    ck_assert_uint_eq(first_shard, 4 * 1000);
}

START_TEST(passes_add_their_durations)
{
    for (int pass = 1; pass <= 50; pass++) {
        compute_under("between", 1);
        PROFILE_SCOPE("passes.pb.gz", .mode = PROF_MODE_SAMPLE);
        compute_under("inside", 1);
        if (pass == 50)
            prof_flush();
    }
    const prof_profile *profile = load_profile("passes.pb.gz");
    ck_assert_uint_eq(blocks_of(profile, "route", "inside"), 50);
    ck_assert_uint_eq(blocks_of(profile, "route", "between"), 0);
}

void add_reach_tests(TCase *tests)
{
    tcase_add_test(tests, they_reach_the_sampler);
    tcase_add_loop_test(tests, they_reach_the_waits_of_threads_older_and_newer_than_the_session, 0, 2);
    tcase_add_loop_test(tests, they_reach_the_tracer, 0, 2);
    tcase_add_test(tests, they_reach_the_live_heap_and_locks);
    tcase_add_test(tests, each_value_gets_its_count_and_percentiles);
    tcase_add_test(tests, periods_lose_no_block_of_any_thread);
    tcase_add_test(tests, passes_add_their_durations);
}
