/* One thread's time lands where it was spent. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>

#include "tests/sampler/sampling.h"

START_TEST(time_is_split_as_it_was_spent)
{
    START(.engine = engines[_i]);
    uint64_t first = first_job(300000), second = second_job(900000);
    const prof_profile *profile = stop_session();
    assert_near(time_in(profile, "first_job"), first, first + second, 5);
    assert_near(time_in_both(profile, "main", "second_job"), second, first + second, 5);
    assert_near(time_in(profile, NULL), first + second, first + second, 2);
    ck_assert(!has_note(profile, "only at the kernel's tick"));
}
END_TEST

START_TEST(a_sample_weighs_its_time_and_not_the_rate_asked_for)
{
    START(.engine = PROF_ENGINE_TIMER, .hz = 5000);
    uint64_t spent = first_job(250000);
    const prof_profile *profile = stop_session();
    assert_near(time_in(profile, "first_job"), spent, spent, 5);
    ck_assert_uint_lt(samples_in(profile, NULL), spent * 1500 / NS_PER_S);
}
END_TEST

START_TEST(an_empty_scope_has_no_frames_of_ours)
{
    START(.engine = engines[_i]);
    const prof_profile *profile = stop_session();
    ck_assert_uint_eq(time_in(profile, "prof_start") + time_in(profile, "prof_stop"), 0);
    ck_assert_uint_le(time_in(profile, NULL), profile->heading.elapsed_ns + NS_PER_MS);
}
END_TEST

START_TEST(a_brief_scope_is_sampled_densely)
{
    skip_if(!has_perf_events(), NO_PERF_EVENTS);
    uint64_t first = 0, second = 0, found = 0, samples = 0;
    for (int scope = 0; scope < 15; scope++) {
        START();
        first += first_job(5000);
        second += second_job(15000);
        const prof_profile *profile = stop_session();
        ck_assert_str_eq(profile->heading.engine, "perf");
        found += time_in(profile, "first_job");
        samples += samples_in(profile, NULL);
    }
    ck_assert_uint_ge(samples, 15 * 40);
    assert_near(found, first, first + second, 5);
}
END_TEST

START_TEST(the_default_rate_backs_off_and_a_fixed_one_does_not)
{
    skip_if(!has_perf_events(), NO_PERF_EVENTS);
    START(.hz = _i ? 2000 : PROF_HZ_ADAPTIVE);
    first_job(200000);
    uint64_t late = second_job(200000);
    uint64_t rate = samples_in(stop_session(), "second_job") * NS_PER_S / late;
    ck_assert_uint_gt(rate, _i ? 1400 : 200);
    ck_assert_uint_lt(rate, _i ? 3000 : 1200);
}
END_TEST

KEPT static uint64_t system_calls(uint64_t us)
{
    static char block[1 << 20];
    int zeros = open("/dev/zero", O_RDONLY | O_CLOEXEC);
    uint64_t began = thread_cpu_ns();
    while (thread_cpu_ns() - began < us * NS_PER_US && read(zeros, block, sizeof block) > 0)
        continue;
    close(zeros);
    return thread_cpu_ns() - began;
}

KEPT __attribute__((no_sanitize("address"))) static uint64_t page_faults(uint64_t us)
{
    const size_t size = 1 << 20;
    uint64_t began = thread_cpu_ns();
    while (thread_cpu_ns() - began < us * NS_PER_US) {
        char *pages = mmap(NULL, size, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        for (size_t offset = 0; offset < size; offset += 4096)
            ((volatile char *)pages)[offset] = 1;
        munmap(pages, size);
    }
    return thread_cpu_ns() - began;
}

/* Only ticks place system time, and a busy machine hands them out unevenly however long the run is. */
START_TEST(system_time_lands_on_its_cause)
{
    START();
    uint64_t calls = system_calls(375000), user = first_job(250000), faults = page_faults(375000);
    const prof_profile *profile = stop_session();
    assert_near(time_in(profile, "system_calls"), calls, calls + user + faults, 12);
    assert_near(time_in(profile, "first_job"), user, calls + user + faults, 12);
    assert_near(time_in(profile, "page_faults"), faults, calls + user + faults, 12);
}
END_TEST

START_TEST(system_time_after_a_long_spell_without_any_is_found)
{
    skip_if(!has_perf_events(), NO_PERF_EVENTS);
    START();
    first_job(700000);
    uint64_t calls = system_calls(200000);
    assert_near(time_in(stop_session(), "system_calls"), calls, calls, 25);
}
END_TEST

KEPT static void early_in_the_beat(uint64_t end)
{
    while (wall_ns() < end)
        COMPUTE_STEPS(300);
}

KEPT static void late_in_the_beat(uint64_t end)
{
    while (wall_ns() < end)
        COMPUTE_STEPS(301);
}

START_TEST(periodic_work_does_not_fall_into_step)
{
    skip_if(!has_perf_events(), NO_PERF_EVENTS);
    const int32_t hz = 2039; /* no multiple of the kernel's rate, whose ticks place the system time */
    const uint64_t beat = NS_PER_S / hz;
    uint64_t early = 0, late = 0;
    START(.hz = hz);
    while (early + late < 2500 * NS_PER_MS) {
        uint64_t began = wall_ns() / beat * beat;
        early += CPU_NS_OF(early_in_the_beat(began + beat / 2));
        late += CPU_NS_OF(late_in_the_beat(began + beat));
    }
    assert_near(time_in(stop_session(), "early_in_the_beat"), early, early + late, 5);
}
END_TEST

static uint64_t ticked_ns(void)
{
    return clock_ns(thread_cpu_clock(0, CPU_CLOCK_USER_AND_SYSTEM));
}

/* Stays on this CPU from now on, since each may tick at a moment of its own. */
static uint64_t await_tick(void)
{
    stay_on_this_cpu();
    for (uint64_t before = ticked_ns(); ticked_ns() == before;)
        continue;
    return wall_ns();
}

KEPT static uint64_t dodge_ticks(uint64_t last_tick)
{
    struct timespec resolution;
    clock_getres(CLOCK_MONOTONIC_COARSE, &resolution);
    const uint64_t tick = timespec_ns(resolution), began = thread_cpu_ns();
    for (; thread_cpu_ns() - began < 150 * NS_PER_MS; last_tick += tick) {
        struct timespec start = timespec_of(last_tick + tick / 8);
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &start, NULL);
        early_in_the_beat(last_tick + tick * 3 / 4);
    }
    return thread_cpu_ns() - began;
}

START_TEST(work_between_ticks_is_seen_or_else_noted)
{
    const uint64_t last_tick = await_tick(), ticked_before = ticked_ns();
    START(.engine = engines[_i]);
    uint64_t spent = dodge_ticks(last_tick), ticked = ticked_ns() - ticked_before;
    const prof_profile *profile = stop_session();
    skip_if(ticked > spent / 4, "the work could not be kept between this kernel's ticks");
    bool is_dense = _i == 0 && has_perf_events();
    ck_assert_uint_gt(time_in(profile, is_dense ? "dodge_ticks" : "[unsampled]"), spent * 2 / 3);
    ck_assert(has_note(profile, "only at the kernel's tick") == !is_dense);
}
END_TEST

START_TEST(passes_shorter_than_an_interval_are_sampled_fairly)
{
    skip_if(!has_perf_events(), NO_PERF_EVENTS);
    uint64_t first = 0, second = 0;
    START(.hz = 2000);
    for (int pass = 0; pass < 8000; pass++) {
        first += first_job(50);
        second += second_job(150);
        prof_pause();
        COMPUTE_US(37);
        prof_resume();
    }
    const prof_profile *profile = stop_session();
    assert_near(time_in(profile, "first_job"), first, first + second, 5);
    assert_near(time_in(profile, "second_job"), second, first + second, 5);
}
END_TEST

START_TEST(sampling_comes_back_after_a_long_pause)
{
    START(.engine = engines[_i]);
    prof_pause();
    first_job(_i == 0 ? 50000 : 300000);
    prof_resume();
    uint64_t spent = second_job(250000);
    const prof_profile *profile = stop_session();
    ck_assert_uint_eq(time_in(profile, "first_job"), 0);
    assert_near(time_in(profile, "second_job"), spent, spent, 5);
}
END_TEST

void add_accuracy_tests(TCase *tests)
{
    tcase_add_loop_test(tests, time_is_split_as_it_was_spent, 0, ENGINES);
    tcase_add_test(tests, a_sample_weighs_its_time_and_not_the_rate_asked_for);
    tcase_add_loop_test(tests, an_empty_scope_has_no_frames_of_ours, 0, ENGINES);
    tcase_add_test(tests, system_time_lands_on_its_cause);
    tcase_add_test(tests, system_time_after_a_long_spell_without_any_is_found);
    tcase_add_loop_test(tests, work_between_ticks_is_seen_or_else_noted, 0, ENGINES);
    tcase_add_loop_test(tests, sampling_comes_back_after_a_long_pause, 0, ENGINES);
    tcase_add_test(tests, a_brief_scope_is_sampled_densely);
    tcase_add_loop_test(tests, the_default_rate_backs_off_and_a_fixed_one_does_not, 0, 2);
    tcase_add_test(tests, periodic_work_does_not_fall_into_step);
    tcase_add_test(tests, passes_shorter_than_an_interval_are_sampled_fairly);
}
