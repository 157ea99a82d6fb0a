/*
 * usage: calls fibonacci|wide|stb ROUNDS THREADS [MODE [OPTION]]
 *
 * OPTION is a switch to turn on.
 * Prints a thread's nanoseconds, the calls that a session in MODE counted for it, and the peak resident KiB.
 */
#include <prof.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "bench/peak.h"
#include "tests/support/work.h"
#include "tests/tracer/codecs.h"

#define MAX_THREADS 8

static KEPT long fibonacci(int n)
{
    return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

/* clang-format off */
#define TEN(each, n) each(n##0) each(n##1) each(n##2) each(n##3) each(n##4) each(n##5) each(n##6) each(n##7) each(n##8) each(n##9)
#define FIFTY(each, n) TEN(each, n##0) TEN(each, n##1) TEN(each, n##2) TEN(each, n##3) TEN(each, n##4)
#define TWO_HUNDRED(each) FIFTY(each, 1) FIFTY(each, 2) FIFTY(each, 3) FIFTY(each, 4)
#define DEFINE_CALLEE(n) static KEPT long callee_##n(long value) { return value + (n); }
#define CALL_CALLEE(n) value = callee_##n(value);
TWO_HUNDRED(DEFINE_CALLEE)
/* clang-format on */

static KEPT long wide(long value)
{
    TWO_HUNDRED(CALL_CALLEE)
    return value;
}

static const char *workload;
static long rounds;
static atomic_ulong spent_ns;

static KEPT long run_round(void)
{
    if (strcmp(workload, "stb") == 0)
        return run_codecs();
    if (strcmp(workload, "fibonacci") == 0)
        return fibonacci(28);
    long value = 0;
    for (int call = 0; call < 5000; call++)
        value = wide(value);
    return value;
}

static void *work(void *unused)
{
    uint64_t began = thread_cpu_ns();
    for (long round = 0; round < rounds; round++)
        if (!run_round())
            abort();
    spent_ns += thread_cpu_ns() - began;
    return unused;
}

int main(int argc, char **argv)
{
    unsigned long thread_count = argc >= 4 ? strtoul(argv[3], NULL, 10) : 0;
    if (thread_count < 1 || thread_count > MAX_THREADS)
        return 2;
    workload = argv[1];
    rounds = strtol(argv[2], NULL, 10);
    prof_profile *profile = NULL;
    prof_options options = PROF_OPTIONS(.result = &profile);
    if (argc > 5 && prof_options_set(&options, argv[5], "true") != PROF_OK)
        return 1;
    if (argc > 4 && (prof_options_set(&options, "mode", argv[4]) != PROF_OK || prof_start(&options) != PROF_OK))
        return 1;
    pthread_t threads[MAX_THREADS];
    for (size_t index = 0; index < thread_count; index++)
        if (pthread_create(&threads[index], NULL, work, NULL) != 0)
            return 1;
    for (size_t index = 0; index < thread_count; index++)
        pthread_join(threads[index], NULL);
    uint64_t calls = 0;
    if (argc > 4 && (prof_stop() != PROF_OK || prof_profile_total(profile, NULL, PROF_METRIC_CALLS, &calls) != PROF_OK))
        return 1;
    prof_profile_free(profile);
    printf("%lu %lu %ld\n", spent_ns / thread_count, calls / thread_count, peak_kib());
    return 0;
}
