/* Twenty benchmarks of everyday kinds. EXTRA_RECORDS makes one function of one of them slower. */
#include <prof_test.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define LENGTH (1 << 18)
#define SIDE 32

static uint32_t numbers[LENGTH], copies[LENGTH], counts[256];

static void scramble(size_t count)
{
    uint32_t state = 1;
    for (size_t i = 0; i < count; i++)
        numbers[i] = state = state * 1664525 + 1013904223;
}

static int compare_numbers(const void *one, const void *other)
{
    uint32_t a = *(const uint32_t *)one, b = *(const uint32_t *)other;
    return (a > b) - (a < b);
}

PROF_BENCH(sort, 10, 100, 1000)
{
    size_t count = prof_bench_size();
    PROF_BENCH_LOOP {
        PROF_BENCH_UNTIMED {
            scramble(count);
        }
        PROF_KEEP(qsort(numbers, count, sizeof *numbers, compare_numbers));
    }
}

PROF_BENCH(search, 100, 100000)
{
    size_t count = prof_bench_size();
    for (size_t i = 0; i < count; i++)
        numbers[i] = (uint32_t)i;
    uint32_t wanted = 0;
    PROF_BENCH_LOOP {
        wanted += 37;
        wanted -= wanted >= count ? (uint32_t)count : 0;
        PROF_KEEP(bsearch(&wanted, numbers, count, sizeof *numbers, compare_numbers));
    }
}

PROF_BENCH(copy, 64, 4096, 262144)
{
    size_t size = prof_bench_size();
    scramble(size / sizeof *numbers);
    PROF_BENCH_LOOP {
        PROF_KEEP(memcpy(copies, numbers, size));
    }
}

PROF_BENCH(measure_text, 16, 4096)
{
    char *text = memset(copies, 'x', prof_bench_size());
    text[prof_bench_size()] = '\0';
    PROF_KEEP(text);
    PROF_BENCH_LOOP {
        PROF_KEEP(strlen(text));
    }
}

PROF_BENCH(allocate, 32, 4096)
{
    size_t size = prof_bench_size();
    PROF_BENCH_LOOP {
        void *block = malloc(size);
        PROF_KEEP(block);
        free(block);
    }
}

PROF_BENCH(hash, 16, 4096)
{
    size_t count = prof_bench_size();
    scramble(count);
    PROF_BENCH_LOOP {
        uint32_t hash = 2166136261u;
        for (size_t i = 0; i < count; i++)
            hash = (hash ^ numbers[i]) * 16777619u;
        PROF_KEEP(hash);
    }
}

PROF_BENCH(print_integer)
{
    char text[32];
    PROF_BENCH_LOOP {
        PROF_KEEP(snprintf(text, sizeof text, "%u", numbers[0]));
    }
}

PROF_BENCH(print_real)
{
    char text[32];
    PROF_BENCH_LOOP {
        PROF_KEEP(snprintf(text, sizeof text, "%g", 3.14159));
    }
}

PROF_BENCH(read_real)
{
    PROF_BENCH_LOOP {
        PROF_KEEP(strtod("2.718281828", NULL));
    }
}

PROF_BENCH(multiply_matrices)
{
    static double a[SIDE][SIDE], b[SIDE][SIDE], product[SIDE][SIDE];
    PROF_KEEP(a);
    PROF_KEEP(b);
    PROF_BENCH_LOOP {
        for (size_t i = 0; i < SIDE * SIDE * SIDE; i++)
            product[i / SIDE / SIDE][i % SIDE] += a[i / SIDE / SIDE][i / SIDE % SIDE] * b[i / SIDE % SIDE][i % SIDE];
        PROF_KEEP(product);
    }
}

PROF_BENCH(system_call)
{
    PROF_BENCH_LOOP {
        PROF_KEEP(getppid());
    }
}

/* Each stage costs the same for a record, so 1,000 more records are 10% of the whole on any machine. */
#define STAGE(name)                                                         \
    __attribute__((noinline, aligned(64))) static void name(size_t records) \
    {                                                                       \
        for (size_t i = 0; i < records; i++)                                \
            counts[numbers[i % 1024] * 2654435761u >> 24] += __LINE__;      \
        PROF_KEEP(counts);                                                  \
    }

STAGE(parse)
STAGE(validate)
STAGE(store)

PROF_BENCH(pipeline)
{
    static volatile size_t records[] = {5000, 2000 + EXTRA_RECORDS, 3000};
    scramble(1024);
    PROF_BENCH_LOOP {
        parse(records[0]);
        validate(records[1]);
        store(records[2]);
    }
}

PROF_BENCH_MAIN()
