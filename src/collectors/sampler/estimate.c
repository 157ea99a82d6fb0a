#include "collectors/sampler/estimate.h"

#include <math.h>

/* The clocks that drive the samples differ from the thread's own by about this share: stolen time, for one. */
#define CLOCK_DRIFT 0.02
#define CHANCE_IN_DEVIATIONS 3
#define LEAST_POOL_SAMPLES 10

void account_add(struct account *sum, const struct account *part)
{
    sum->cpu += part->cpu;
    sum->wall += part->wall;
    sum->running += part->running;
    sum->system += part->system;
    sum->waiting += part->waiting;
    sum->runnable += part->runnable;
    sum->samples += part->samples;
    sum->tick_samples += part->tick_samples;
    sum->spans += part->spans;
    sum->run_delay += part->run_delay;
    sum->queued += part->queued;
    sum->masked |= part->masked;
    sum->has_ring |= part->has_ring;
    sum->in_lockstep |= part->in_lockstep;
}

static double ratio(double part, double whole)
{
    return whole > 0 ? part / whole : 0;
}

/*
 * Evenly spaced samples miss an unbroken span by under an interval. Each break adds that much error again, up to the
 * error of random samples; the breaks are pauses, threads, overflows that fell in the kernel, and every tick.
 */
static double running_variance(const struct account *account, double interval)
{
    double mean_weight = ratio(account->running, account->samples);
    double weight = fmax(mean_weight, account->tick_samples > 0 ? 0 : interval);
    double breaks = account->spans + account->tick_samples + ratio(account->system, weight);
    double drift = CLOCK_DRIFT * account->cpu;
    return weight * weight * fmin(breaks, 1 + account->cpu / weight) + drift * drift;
}

struct cpu_estimate estimate_cpu(const struct account *account, double interval, double tick)
{
    double sampled = account->running + account->system;
    if (sampled == 0)
        return (struct cpu_estimate){.unsampled_share = 1};

    double of_running = account->running > 0 ? running_variance(account, interval) : 0;
    double of_system = account->system > 0 ? tick * (account->system + tick) : 0;
    double gap = account->cpu - sampled;
    double chance = account->masked ? 0 : CHANCE_IN_DEVIATIONS * sqrt(of_running + of_system);
    if (gap > chance)
        return (struct cpu_estimate){.running_scale = 1, .system_scale = 1, .unsampled_share = gap / account->cpu};

    /* The less certain of the two sums takes more of the gap. In lockstep, the number of ticks says nothing. */
    double system_part = account->in_lockstep && account->system > 0 ? 1 : of_system / (of_running + of_system);
    double system = fmin(fmax(account->system + gap * system_part, 0), account->cpu);
    return (struct cpu_estimate){.running_scale = ratio(account->cpu - system, account->running),
                                 .system_scale = ratio(system, account->system)};
}

struct cpu_estimate estimate_pool_cpu(const struct account *pool, double interval, double tick)
{
    struct cpu_estimate estimate = estimate_cpu(pool, interval, tick);
    if (estimate.unsampled_share == 0 || pool->samples < LEAST_POOL_SAMPLES)
        return estimate;
    double scale = pool->cpu / (pool->running + pool->system);
    return (struct cpu_estimate){
        .running_scale = scale, .system_scale = scale, .inferred_share = estimate.unsampled_share};
}

static double time_queued(const struct account *account, double off_cpu, bool has_run_delay)
{
    double sampled = account->waiting + account->runnable;
    if (sampled == 0 || account->cpu == 0)
        return 0;
    if (account->waiting == 0)
        return off_cpu;
    if (has_run_delay)
        return fmin(account->wall * account->run_delay / sampled, off_cpu);
    return fmax(off_cpu - account->wall * account->waiting / sampled, 0);
}

struct wall_estimate estimate_wall(const struct account *account, bool has_run_delay)
{
    double off_cpu = fmax(account->wall - account->cpu, 0);
    double queued = time_queued(account, off_cpu, has_run_delay), waited = off_cpu - queued;
    return (struct wall_estimate){
        .waiting_scale = ratio(waited, account->waiting),
        .unsampled_share = account->waiting == 0 ? ratio(waited, account->wall) : 0,
        .queued_scale = ratio(queued, account->queued),
        .queued_per_cpu = account->queued == 0 ? ratio(queued, account->cpu) : 0,
    };
}
