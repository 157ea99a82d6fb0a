/* The statistics that tell a thread in step with the tick, on made-up samples. */
#include "collectors/sampler/lockstep.h"

#include "base/array.h"
#include "runtime/random.h"
#include "tests/sampler/sampling.h"

#define TICK_US 4000

/* A loop whose stages fill `busy_us` of each period. Each round starts `drift_us` later than the period says. */
struct loop {
    uint64_t period_us, busy_us, drift_us;
    bool is_in_step;
};

static const struct loop loops[] = {
    {20000, 6000, 0, true},    {20000, 15000, 0, true},    {10000, 3000, 0, true},
    {8000, 5000, 0, true},     {20000, 20000, 0, true},    {100000, 12000, 0, true},
    {20000, 6000, 137, false}, {20000, 20000, 137, false}, {100000, 100000, 0, false},
};

START_TEST(a_loop_is_in_step_if_few_of_its_points_are_ever_seen)
{
    const struct loop *loop = &loops[_i];
    struct tick_history history = {0};
    for (uint32_t tick = 0; history.count < 1000; tick++) {
        uint64_t phase = ((uint64_t)tick * TICK_US + 700) % (loop->period_us + loop->drift_us);
        if (phase < loop->busy_us)
            tick_history_add(&history, tick, (code_id[]){phase, 100 + 4 * phase / loop->busy_us, 1}, 3);
    }
    ck_assert_int_eq(tick_history_pattern(&history, loop->busy_us < loop->period_us) == PATTERN_CLEAR,
                     loop->is_in_step);
}
END_TEST

START_TEST(a_busy_thread_that_gets_every_second_tick_is_not_in_step)
{
    struct tick_history history = {0};
    for (uint64_t tick = 0, random = 1; tick < 1000; tick += 2)
        tick_history_add(&history, (uint32_t)tick, (code_id[]){1, random_below(&random, 5)}, 2);
    ck_assert_int_eq(tick_history_pattern(&history, false), PATTERN_NONE);
}
END_TEST

/* The rounds that are on time meet only even ticks. The others, three in five, start anywhere. */
START_TEST(a_loop_that_is_often_late_leaves_a_faint_pattern)
{
    struct tick_history history = {0};
    for (uint32_t round = 0; round < TICK_HISTORY_SIZE; round++) {
        uint32_t delay = round % 10 < 3;
        tick_history_add(&history, 2 * (uint32_t)(mix_bits(round) % 1000) + delay, (code_id[]){round, 1}, 2);
    }
    ck_assert_int_eq(tick_history_pattern(&history, true), PATTERN_FAINT);
}
END_TEST

START_TEST(chance_is_hardly_ever_taken_for_lockstep)
{
    int alarms = 0, audits = 0;
    for (uint64_t round = 0, random = 1; round < 2000; round++) {
        struct tick_history history = {0};
        struct stack_sketch sketches[2] = {0};
        uint64_t stacks = 1 + round % 20;
        for (uint32_t tick = 0; history.count < 32 * (1 + round % 5); tick += 1 + (uint32_t)random_below(&random, 9)) {
            code_id frames[] = {1, random_below(&random, stacks), 1};
            tick_history_add(&history, tick, frames, ARRAY_LENGTH(frames));
            stack_sketch_add(&sketches[random_below(&random, 2)], frames, ARRAY_LENGTH(frames));
        }
        enum pattern pattern = tick_history_pattern(&history, true);
        audits += pattern == PATTERN_FAINT;
        alarms += (pattern == PATTERN_CLEAR) + stack_sketches_differ(&sketches[0], &sketches[1]);
    }
    ck_assert_int_le(alarms, 4);
    ck_assert_int_le(audits, 40);
}
END_TEST

START_TEST(an_audit_finds_a_stage_that_has_all_the_ticks)
{
    struct stack_sketch ticks = {0}, overflows = {0};
    for (uint64_t sample = 0, random = 1; sample < 64; sample++) {
        /* Each stage calls on in a great many ways. */
        stack_sketch_add(&ticks, (code_id[]){7, random_next(&random), 100, 1}, 4);
        stack_sketch_add(&overflows, (code_id[]){7, random_next(&random), 100 + random_below(&random, 2), 1}, 4);
    }
    ck_assert(stack_sketches_differ(&ticks, &overflows));
}
END_TEST

/* Four small functions with one caller. The ticks fall in the first and the last. */
START_TEST(an_audit_tells_apart_small_stages_that_lie_side_by_side)
{
    struct stack_sketch ticks = {0}, overflows = {0};
    for (code_id sample = 0; sample < 64; sample++) {
        stack_sketch_add(&ticks, (code_id[]){4096 + sample % 2 * 3 * 64, 100, 1}, 3);
        stack_sketch_add(&overflows, (code_id[]){4096 + sample % 4 * 64, 100, 1}, 3);
    }
    ck_assert(stack_sketches_differ(&ticks, &overflows));
}
END_TEST

void add_lockstep_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_loop_is_in_step_if_few_of_its_points_are_ever_seen, 0, ARRAY_LENGTH(loops));
    tcase_add_test(tests, a_busy_thread_that_gets_every_second_tick_is_not_in_step);
    tcase_add_test(tests, a_loop_that_is_often_late_leaves_a_faint_pattern);
    tcase_add_test(tests, chance_is_hardly_ever_taken_for_lockstep);
    tcase_add_test(tests, an_audit_tells_apart_small_stages_that_lie_side_by_side);
    tcase_add_test(tests, an_audit_finds_a_stage_that_has_all_the_ticks);
}
