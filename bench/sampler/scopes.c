/*
 * What a scope itself costs, in nanoseconds.
 *
 * usage: scopes empty      the first empty scope, and the median of later ones, each to a finished file
 *        scopes passes     a further pass of a repeated scope, and one read of the thread's CPU clock
 */
#include <prof.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/clock.h"

#define ROUNDS 41
#define BATCH 5000

static int ascending(const void *left, const void *right)
{
    double first = *(const double *)left, second = *(const double *)right;
    return (first > second) - (first < second);
}

static double median(double *values)
{
    qsort(values, ROUNDS, sizeof *values, ascending);
    return values[ROUNDS / 2];
}

static double time_each(void (*action)(void), int count)
{
    uint64_t began = clock_ns(CLOCK_MONOTONIC);
    for (int done = 0; done < count; done++)
        action();
    return (double)(clock_ns(CLOCK_MONOTONIC) - began) / count;
}

static void empty_scope(void)
{
    PROFILE_SCOPE("empty-%n.prof");
}

static void repeated_scope(void)
{
    PROFILE_SCOPE("repeated.prof");
}

static void read_cpu_clock(void)
{
    clock_ns(CLOCK_THREAD_CPUTIME_ID);
}

int main(int argc, char **argv)
{
    double scopes[ROUNDS], reads[ROUNDS];
    if (argc == 2 && strcmp(argv[1], "empty") == 0) {
        double first = time_each(empty_scope, 1);
        for (int round = 0; round < ROUNDS; round++)
            scopes[round] = time_each(empty_scope, 1);
        printf("%f %f\n", first, median(scopes));
        return 0;
    }
    for (int round = 0; round < ROUNDS; round++) {
        scopes[round] = time_each(repeated_scope, BATCH);
        reads[round] = time_each(read_cpu_clock, BATCH);
    }
    printf("%f %f\n", median(scopes), median(reads));
    return 0;
}
