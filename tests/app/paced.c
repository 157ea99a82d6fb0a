/*
 * A loop on absolute time, with four equal stages. It prints each stage's CPU time in microseconds, and how
 * many rounds ended late.
 *
 * usage: paced sleep|spin PERIOD_US STAGE_US ROUNDS
 *        paced perf-events                       succeeds if the kernel allows them
 */
#include <linux/perf_event.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "runtime/clock.h"
#include "tests/support/work.h"

#define STAGES 4

#define DEFINE_STAGE(name, steps)          \
    KEPT static void name(uint64_t end_ns) \
    {                                      \
        while (wall_ns() < end_ns)         \
            COMPUTE_STEPS(steps);          \
    }
DEFINE_STAGE(stage0, 2000)
DEFINE_STAGE(stage1, 2001)
DEFINE_STAGE(stage2, 2002)
DEFINE_STAGE(stage3, 2003)

int main(int argc, char **argv)
{
    static void (*const stages[STAGES])(uint64_t) = {stage0, stage1, stage2, stage3};
    struct perf_event_attr event = {.size = sizeof event, .type = PERF_TYPE_SOFTWARE, .exclude_kernel = 1};
    if (argc == 2)
        return syscall(SYS_perf_event_open, &event, 0, -1, -1, 0) < 0;
    if (argc != 5)
        return 2;
    bool sleeps = strcmp(argv[1], "sleep") == 0;
    uint64_t period_ns = strtoull(argv[2], NULL, 10) * NS_PER_US, stage_ns = strtoull(argv[3], NULL, 10) * NS_PER_US;
    uint64_t spent_ns[STAGES] = {0}, due_ns = wall_ns(), late = 0;
    /* On a busy machine, a loop that spins drops the rounds that it has missed, and they don't count. */
    for (long rounds = strtol(argv[4], NULL, 10); rounds > 0; rounds--, due_ns += period_ns) {
        while (!sleeps && due_ns + period_ns < wall_ns())
            due_ns += period_ns;
        struct timespec due = timespec_of(due_ns);
        if (sleeps)
            clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL);
        for (size_t stage = 0; stage < STAGES; stage++)
            spent_ns[stage] += CPU_NS_OF(stages[stage]((sleeps ? wall_ns() : due_ns + stage * stage_ns) + stage_ns));
        late += wall_ns() > due_ns + STAGES * stage_ns + stage_ns / 2;
    }
    for (size_t stage = 0; stage < STAGES; stage++)
        printf("stage%zu %lu\n", stage, (unsigned long)(spent_ns[stage] / NS_PER_US));
    printf("late %lu\n", (unsigned long)late);
    return 0;
}
