/*
 * Benchmarks to copy.
 *
 *     cc -O2 -g sort.c $(pkg-config --cflags --libs prof) -o sort
 *     ./sort --profile --json before.json
 *     ... change the code, and build again ...
 *     ./sort --profile --json after.json
 *     prof compare before.json after.json
 */
#include <prof_test.h>
#include <stdlib.h>

static int compare_numbers(const void *one, const void *other)
{
    uint32_t a = *(const uint32_t *)one, b = *(const uint32_t *)other;
    return (a > b) - (a < b);
}

static void scramble(uint32_t *numbers, size_t count)
{
    uint32_t state = 1;
    for (size_t i = 0; i < count; i++)
        numbers[i] = state = state * 1664525 + 1013904223;
}

/* The simplest kind. What stands outside the loop is not timed. */
PROF_BENCH(search_1000)
{
    uint32_t numbers[1000];
    scramble(numbers, 1000);
    uint32_t wanted = numbers[0];
    qsort(numbers, 1000, sizeof *numbers, compare_numbers);

    PROF_KEEP(&wanted); /* or the compiler could search once, before the loop */
    PROF_BENCH_LOOP {
        PROF_KEEP(bsearch(&wanted, numbers, 1000, sizeof *numbers, compare_numbers));
    }
}

/* One benchmark for each size, with a rate, and with input that each iteration needs afresh. */
PROF_BENCH(sort, 100, 10000)
{
    size_t count = prof_bench_size();
    uint32_t *numbers = malloc(count * sizeof *numbers);
    if (!numbers) {
        prof_bench_fail("There is no memory for the input");
        return;
    }
    prof_bench_set_items(count);
    PROF_BENCH_LOOP {
        PROF_BENCH_UNTIMED {
            scramble(numbers, count);
        }
        PROF_KEEP(qsort(numbers, count, sizeof *numbers, compare_numbers));
    }
    free(numbers);
}

PROF_BENCH_MAIN()
