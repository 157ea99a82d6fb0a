#include "collectors/sampler/estimate.h"
#include "runtime/random.h"
#include "tests/sampler/sampling.h"

#define TICK 4.0

START_TEST(a_gap_of_under_an_interval_is_spread)
{
    struct account account = {.cpu = 20.2, .running = 20, .samples = 80, .spans = 1};
    struct cpu_estimate estimate = estimate_cpu(&account, 0.25, TICK);
    ck_assert_double_eq_tol(estimate.running_scale, 1.01, 1e-9);
    ck_assert_double_eq(estimate.unsampled_share, 0);
}
END_TEST

START_TEST(a_wide_gap_is_unsampled)
{
    struct account account = {.cpu = 40, .running = 20, .samples = 80, .spans = 1};
    struct cpu_estimate estimate = estimate_cpu(&account, 0.25, TICK);
    ck_assert_double_eq(estimate.running_scale, 1);
    ck_assert_double_eq(estimate.unsampled_share, 0.5);
}
END_TEST

START_TEST(enough_sampled_brief_threads_stand_for_the_others)
{
    struct account pool = {.cpu = 400, .running = 100, .samples = 25, .tick_samples = 25, .spans = 400};
    struct cpu_estimate estimate = estimate_pool_cpu(&pool, TICK, TICK);
    ck_assert(estimate.running_scale == 4 && estimate.inferred_share == 0.75 && estimate.unsampled_share == 0);
    pool = (struct account){.cpu = 400, .running = 8, .samples = 2, .tick_samples = 2, .spans = 400};
    ck_assert_double_eq(estimate_pool_cpu(&pool, TICK, TICK).unsampled_share, 0.98);
}
END_TEST

START_TEST(a_masked_thread_gets_no_benefit_of_the_doubt)
{
    struct account account = {.cpu = 25, .running = 20, .samples = 5, .tick_samples = 5, .spans = 1};
    ck_assert_double_eq(estimate_cpu(&account, TICK, TICK).unsampled_share, 0);
    account.masked = true;
    ck_assert_double_eq(estimate_cpu(&account, TICK, TICK).unsampled_share, 0.2);
}
END_TEST

START_TEST(dense_user_samples_correct_a_lone_system_tick)
{
    struct account account = {.cpu = 20, .running = 12, .samples = 48, .system = TICK, .spans = 1};
    ck_assert_double_eq_tol(TICK * estimate_cpu(&account, 0.25, TICK).system_scale, 8, 0.25);
}
END_TEST

static double sometimes(uint64_t *random, uint64_t bound)
{
    return random_below(random, 4) ? (double)random_below(random, bound) : 0;
}

START_TEST(estimates_always_add_up_to_the_clocks)
{
    uint64_t random = 1;
    int wrong = 0;
    for (int round = 0; round < 20000; round++) {
        struct account account = {.cpu = sometimes(&random, 100),
                                  .running = sometimes(&random, 100),
                                  .system = sometimes(&random, 50),
                                  .waiting = sometimes(&random, 200),
                                  .runnable = sometimes(&random, 100),
                                  .spans = 1 + sometimes(&random, 20),
                                  .masked = random_below(&random, 5) == 0};
        account.wall = account.cpu + sometimes(&random, 200);
        account.run_delay = sometimes(&random, 100);
        account.queued = sometimes(&random, 100);
        account.in_lockstep = random_below(&random, 5) == 0;
        account.samples = account.running;
        account.tick_samples = random_below(&random, 2) ? account.samples : 0;
        struct cpu_estimate cpu = estimate_cpu(&account, 1, TICK);
        struct wall_estimate wall = estimate_wall(&account, random_below(&random, 2));
        double on_cpu =
            account.running * cpu.running_scale + account.system * cpu.system_scale + account.cpu * cpu.unsampled_share;
        double all = on_cpu * (1 + wall.queued_per_cpu) + account.queued * wall.queued_scale +
                     account.waiting * wall.waiting_scale + account.wall * wall.unsampled_share;
        wrong += !(on_cpu > account.cpu - 1e-6 && on_cpu < account.cpu + 1e-6);
        wrong += !(all > account.wall - 1e-6 && all < account.wall + 1e-6);
        wrong += cpu.running_scale < 0 || cpu.system_scale < 0 || wall.waiting_scale < 0 || wall.queued_scale < 0;
    }
    ck_assert_int_eq(wrong, 0);
}
END_TEST

void add_estimate_tests(TCase *tests)
{
    tcase_add_test(tests, a_gap_of_under_an_interval_is_spread);
    tcase_add_test(tests, a_wide_gap_is_unsampled);
    tcase_add_test(tests, enough_sampled_brief_threads_stand_for_the_others);
    tcase_add_test(tests, a_masked_thread_gets_no_benefit_of_the_doubt);
    tcase_add_test(tests, dense_user_samples_correct_a_lone_system_tick);
    tcase_add_test(tests, estimates_always_add_up_to_the_clocks);
}
