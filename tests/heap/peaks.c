/* The peak, and temporary blocks. */
#include <prof_test.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>

#include "model/gauges.h"
#include "model/merge.h"
#include "model/timeline.h"
#include "runtime/clock.h"
#include "runtime/random.h"
#include "tests/heap/allocating.h"

#define PEAK(profile, name) COST(profile, PEAK_BYTES, .function = (name))

/* clang-format off */
#define ALLOCATOR(name) static KEPT void *name(size_t size) { void *volatile block = malloc(size); return block; }
ALLOCATOR(first)
ALLOCATOR(second)
ALLOCATOR(third)
/* clang-format on */

static const char *const names[] = {"first", "second", "third"};
static void *(*const allocators[])(size_t) = {first, second, third};

/* Random allocations and frees, with the peak worked out the slow way. */
static struct {
    struct {
        void *block;
        size_t size, owner;
    } places[200];
    uint64_t levels[3], at_peak[3], height, random;
} replay;

static void note_if_higher(void)
{
    uint64_t level = replay.levels[0] + replay.levels[1] + replay.levels[2];
    if (level > replay.height) {
        replay.height = level;
        memcpy(replay.at_peak, replay.levels, sizeof replay.levels);
    }
}

static void replay_steps(size_t count, size_t largest)
{
    replay.height = 0;
    note_if_higher();
    while (count-- > 0) {
        __auto_type place = &replay.places[random_below(&replay.random, 200)];
        if (place->block) {
            free(place->block);
            place->block = NULL;
            replay.levels[place->owner] -= place->size;
            continue;
        }
        place->owner = random_below(&replay.random, 3);
        place->size = 1 + random_below(&replay.random, largest);
        place->block = allocators[place->owner](place->size);
        replay.levels[place->owner] += place->size;
        note_if_higher();
    }
}

/* Nothing is asserted before the last period has been cut, since an assertion allocates. */
START_TEST(each_period_has_the_stacks_of_its_own_peak)
{
    static const size_t largest[] = {1000, 50000, 100, 100, 3000, 1, 1, 1, 9000};
    uint64_t found[9][3], truth[9][3];
    replay.random = (uint64_t)_i;
    start_periods(PROF_OPTIONS(EXACT));
    for (size_t period = 0; period < 9; period++) {
        replay_steps(period == 6 ? 0 : 300, largest[period]);
        memcpy(truth[period], replay.at_peak, sizeof replay.at_peak);
        const prof_profile *profile = cut_period();
        for (size_t owner = 0; owner < 3; owner++)
            found[period][owner] = PEAK(profile, names[owner]);
    }
    prof_discard();
    ck_assert_mem_eq(found, truth, sizeof found);
}

START_TEST(a_spike_has_its_stacks_and_its_time)
{
    start_session(PROF_OPTIONS(EXACT));
    void *kept = first(1000);
    free(third(4000));
    uint64_t before_ns = clock_ns(CLOCK_REALTIME);
    void *spike = second(5000);
    uint64_t after_ns = clock_ns(CLOCK_REALTIME);
    nap_ns(NS_PER_MS);
    free(spike);
    free(kept);
    kept = third(6000); /* as high, but later */
    const prof_profile *profile = stop_session();
    ck_assert(PEAK(profile, "first") == 1000 && PEAK(profile, "second") == 5000 && PEAK(profile, "third") == 0);
    ck_assert_uint_ge(profile->processes[0].peak_unix_ns, before_ns);
    ck_assert_uint_le(profile->processes[0].peak_unix_ns, after_ns);
    ck_assert_prof_le(profile, NULL, PROF_METRIC_PEAK_BYTES, 6000);
    ck_assert_int_eq(prof_budget_le(profile, NULL, PROF_METRIC_PEAK_BYTES, 5999), PROF_ERR_OVER_BUDGET);
    free(kept);
}

START_TEST(a_resized_block_counts_once)
{
    start_session(PROF_OPTIONS(EXACT));
    void *block = first(1000);
    block = _i ? reallocarray(block, 30, 100) : realloc(block, 3000);
    free(block);
    const prof_profile *profile = stop_session();
    ck_assert_uint_eq(COST(profile, PEAK_BYTES, EVERYTHING), 3000);
    ck_assert_uint_eq(COST(profile, TEMPORARY_COUNT, EVERYTHING), 2);
}

/* With flushes, the passes so far are folded into a profile, which the next ones must beat. */
START_TEST(a_repeated_scope_has_its_highest_pass)
{
    static const size_t sizes[] = {2000, 7000, 3000};
    void *kept[3];
    for (size_t pass = 0; pass < 3; pass++) {
        {
            PROFILE_SCOPE("passes.pb.gz", EXACT);
            kept[pass] = allocators[pass](sizes[pass]);
        }
        if (_i) {
            start_session(PROF_OPTIONS(.collect = PROF_COLLECT_LOCKS));
            stop_session();
        }
    }
    prof_flush();
    const prof_profile *profile = load_profile("passes.pb.gz");
    ck_assert(PEAK(profile, "second") == 7000 && PEAK(profile, NULL) == 7000);
    ck_assert_uint_gt(profile->processes[0].peak_unix_ns, profile->heading.start_unix_ns);
    for (size_t pass = 0; pass < 3; pass++)
        free(kept[pass]);
}

START_TEST(merged_periods_keep_the_highest_with_its_time)
{
    static const size_t sizes[] = {2000, 7000, 3000};
    prof_profile *periods[3] = {profile_create(), profile_create(), profile_create()}, *sum = profile_create();
    for (size_t period = 0; period < 3; period++) {
        start_session(PROF_OPTIONS(EXACT));
        free(allocators[period](sizes[period]));
        ck_assert_int_eq(profile_merge(periods[period], stop_session()), PROF_OK);
        profile_mark_as_period(periods[period], 0);
    }
    for (size_t turn = 0; turn < 3; turn++)
        ck_assert_int_eq(profile_merge(sum, periods[(turn + (size_t)_i) % 3]), PROF_OK);
    ck_assert(PEAK(sum, "second") == 7000 && PEAK(sum, NULL) == 7000);
    ck_assert_uint_ne(sum->processes[0].peak_unix_ns, 0);
    ck_assert_uint_eq(sum->processes[0].peak_unix_ns, periods[1]->processes[0].peak_unix_ns);
    for (size_t period = 0; period < 3; period++)
        prof_profile_free(periods[period]);
    prof_profile_free(sum);
}

/* Both routes reach the allocator with the same stack pointer and the same inner frames. */
static KEPT void inner(size_t room)
{
    void *volatile padding = __builtin_alloca(room);
    (void)padding;
    free(first(10));
    __asm__ volatile("");
}

/* clang-format off */
#define ROUTE(name, number) static KEPT void name(size_t room) { inner(room); __asm__ volatile("" : : "r"(number)); }
ROUTE(left, 1)
ROUTE(right, 2)
/* clang-format on */

/* A frame of varying size puts an inner frame where it was before, over the stale words of another route. */
static KEPT void descend(void (*route)(size_t), size_t outer_room, size_t inner_room)
{
    void *volatile padding = __builtin_alloca(outer_room);
    (void)padding;
    route(inner_room);
    __asm__ volatile("");
}

START_TEST(a_recent_stack_is_not_taken_for_a_like_one)
{
    uint64_t random = 1, lefts = 0, labelled = 0;
    start_session(PROF_OPTIONS(EXACT));
    for (int turn = 0; turn < 3000; turn++) {
        bool is_left = random_below(&random, 2), has_label = random_below(&random, 2);
        size_t outer_room = 64 + 256 * random_below(&random, 3);
        PROFILE_LABEL("side", has_label ? "in" : "out");
        descend(is_left ? left : right, outer_room, 1024 - outer_room);
        lefts += is_left;
        labelled += is_left && has_label;
    }
    const prof_profile *profile = stop_session();
    ck_assert_uint_eq(COST(profile, ALLOC_COUNT, .function = "left"), lefts);
    ck_assert_uint_eq(COST(profile, ALLOC_COUNT, .function = "right"), 3000 - lefts);
    ck_assert_uint_eq(COST(profile, ALLOC_COUNT, .function = "left", .label = {"side", "in"}), labelled);
}

#define CLIMBERS 4
static pthread_barrier_t summit;

static KEPT void *climb(void *unused)
{
    churn(3000, 64);
    void *chain = extend(NULL, 3000, 64);
    pthread_barrier_wait(&summit);
    release(chain);
    churn(3000, 64);
    return unused;
}

START_TEST(threads_reach_one_peak_together)
{
    pthread_t threads[CLIMBERS];
    pthread_barrier_init(&summit, NULL, CLIMBERS);
    start_session(PROF_OPTIONS(EXACT));
    for (size_t index = 0; index < CLIMBERS; index++)
        threads[index] = start_thread(climb, NULL);
    for (size_t index = 0; index < CLIMBERS; index++)
        pthread_join(threads[index], NULL);
    const prof_profile *profile = stop_session();
    ck_assert_uint_eq(PEAK(profile, "extend"), CLIMBERS * UINT64_C(3000) * 64);
    ck_assert_uint_eq(PEAK(profile, "churn"), 0);
    ck_assert_uint_eq(COST(profile, TEMPORARY_COUNT, .function = "churn"), CLIMBERS * UINT64_C(6000));
}

/* 2,000 samples are expected in each, so 12% is over five standard errors. */
START_TEST(a_sampled_heap_gives_estimates)
{
    start_session(PROF_OPTIONS(.collect = PROF_COLLECT_HEAP, .heap_interval = 10000));
    release(extend(NULL, 100000, 200));
    churn(100000, 200);
    const prof_profile *profile = stop_session();
    assert_within(PEAK(profile, "extend"), 100000 * 200, 12);
    assert_within(COST(profile, TEMPORARY_COUNT, .function = "churn"), 100000, 12);
    ck_assert_uint_lt(COST(profile, TEMPORARY_COUNT, .function = "extend"), 100);
    ck_assert_int_eq(prof_budget_le(profile, NULL, PROF_METRIC_PEAK_BYTES, 1 << 30), PROF_ERR_UNAVAILABLE);
}

static _Atomic(void *) handed_over;

static void *free_what_is_handed_over(void *unused)
{
    while (!handed_over)
        nap_ns(NS_PER_MS / 10);
    free(handed_over);
    return unused;
}

START_TEST(only_a_threads_latest_block_is_temporary)
{
    pthread_t other = start_thread(free_what_is_handed_over, NULL);
    start_session(PROF_OPTIONS(EXACT));
    void *outer = first(10), *inner = second(10);
    free(_i ? inner : outer);
    free(_i ? outer : inner);
    handed_over = third(10);
    pthread_join(other, NULL);
    const prof_profile *profile = stop_session();
    ck_assert_uint_eq(COST(profile, TEMPORARY_COUNT, .function = "second"), 1);
    ck_assert_uint_eq(COST(profile, TEMPORARY_COUNT, EVERYTHING), 1);
}

struct extremes {
    uint64_t first, highest, last, highest_ns;
    size_t count;
};

static struct extremes read_curve(const prof_profile *profile, const char *name)
{
    struct extremes curve = {0};
    for (size_t index = 0; index < profile->timeline.event_count; index++) {
        const struct timeline_event *event = &profile->timeline.events[index];
        if (event->kind != TIMELINE_COUNTER || strcmp(profile->timeline.names[event->subject].value, name) != 0)
            continue;
        curve.first = curve.count++ ? curve.first : event->value;
        curve.last = event->value;
        curve.highest_ns = event->value > curve.highest ? event->start_ns : curve.highest_ns;
        curve.highest = event->value > curve.highest ? event->value : curve.highest;
    }
    return curve;
}

START_TEST(the_curve_keeps_a_spike_of_a_microsecond)
{
    start_session(PROF_OPTIONS(EXACT, .timeline = PROF_ON));
    uint64_t began_ns = wall_ns();
    void *kept = first(100000);
    churn(20000, 5000);
    free(second(900000));
    churn(20000, 5000);
    uint64_t elapsed_ms = (wall_ns() - began_ns) / NS_PER_MS;
    const prof_profile *profile = stop_session();
    struct extremes heap = read_curve(profile, "live heap");
    ck_assert(heap.first == 0 && heap.highest == 1000000 && heap.last == 100000);
    ck_assert_uint_le(heap.count, 10 + elapsed_ms);
    ck_assert_double_eq_tol((double)(int64_t)(heap.highest_ns - profile->processes[0].peak_unix_ns), 0, 50e6);
    free(kept);
}

START_TEST(the_resident_size_shows_what_malloc_does_not_explain)
{
    const size_t size = (size_t)48 << 20;
    start_session(PROF_OPTIONS(EXACT, .timeline = PROF_ON));
    char *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memset(pages, 1, size);
    munmap(pages, size);
    usleep(20000); /* a stop does not read it again within 5 ms of the last reading */
    const prof_profile *profile = stop_session();
    struct extremes resident = read_curve(profile, "resident size");
    ck_assert_uint_ge(resident.highest, resident.first + size * 9 / 10);
    ck_assert_uint_lt(resident.last, resident.first + size / 2);
    ck_assert_uint_eq(read_curve(profile, "live heap").highest, 0);
}

START_TEST(each_periods_curve_starts_where_the_last_ended)
{
    start_periods(PROF_OPTIONS(EXACT, .timeline = PROF_ON));
    void *kept = first(70000);
    struct extremes earlier = read_curve(cut_period(), "live heap"), later = read_curve(cut_period(), "live heap");
    prof_discard();
    ck_assert_uint_eq(earlier.first, 0);
    ck_assert_uint_eq(earlier.last, 70000);
    ck_assert_uint_eq(later.first, 70000);
    ck_assert_uint_eq(later.last, 70000);
    free(kept);
}

void add_peak_tests(TCase *tests)
{
    tcase_add_loop_test(tests, each_period_has_the_stacks_of_its_own_peak, 0, 3);
    tcase_add_test(tests, a_spike_has_its_stacks_and_its_time);
    tcase_add_loop_test(tests, a_resized_block_counts_once, 0, 2);
    tcase_add_loop_test(tests, a_repeated_scope_has_its_highest_pass, 0, 2);
    tcase_add_loop_test(tests, merged_periods_keep_the_highest_with_its_time, 0, 3);
    tcase_add_test(tests, the_curve_keeps_a_spike_of_a_microsecond);
    tcase_add_test(tests, the_resident_size_shows_what_malloc_does_not_explain);
    tcase_add_test(tests, each_periods_curve_starts_where_the_last_ended);
    tcase_add_test(tests, a_recent_stack_is_not_taken_for_a_like_one);
    tcase_add_test(tests, threads_reach_one_peak_together);
    tcase_add_test(tests, a_sampled_heap_gives_estimates);
    tcase_add_loop_test(tests, only_a_threads_latest_block_is_temporary, 0, 2);
}
