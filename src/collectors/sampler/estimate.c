#include "collectors/sampler/estimate.h"

#include <math.h>

/* The clocks that drive the samples differ from the thread's own by about this share: stolen time, for one. */
#define CLOCK_DRIFT 0.02
#define CHANCE_IN_DEVIATIONS 3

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
    sum->masked |= part->masked;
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
        return (struct cpu_estimate){1, 1, gap / account->cpu};

    /* The less certain of the two sums takes more of the gap. */
    double system = fmin(fmax(account->system + gap * of_system / (of_running + of_system), 0), account->cpu);
    return (struct cpu_estimate){ratio(account->cpu - system, account->running), ratio(system, account->system), 0};
}

struct wall_estimate estimate_wall(const struct account *account)
{
    double off_cpu = fmax(account->wall - account->cpu, 0);
    double observed = account->waiting + account->runnable;
    if (observed == 0 || account->cpu == 0) {
        double unseen = account->waiting == 0 ? ratio(off_cpu, account->wall) : 0;
        return (struct wall_estimate){ratio(off_cpu, account->waiting), unseen, 1};
    }
    double waited = fmin(account->wall * account->waiting / observed, off_cpu);
    return (struct wall_estimate){ratio(waited, account->waiting), 0, (account->wall - waited) / account->cpu};
}
