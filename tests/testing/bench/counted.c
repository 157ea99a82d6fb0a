/* Benchmarks for --instructions. It is built twice: with CHANGED, some have got worse. */
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "tests/testing/bench/bodies.h"

/* Each round is two instructions, a subtraction and a branch. */
#ifdef __x86_64__
#define ROUNDS "1: dec %0; jnz 1b"
#else
#define ROUNDS "1: subs %0, %0, 1; b.ne 1b"
#endif
#define SPINNER(name)                                         \
    __attribute__((noinline)) static void name(size_t rounds) \
    {                                                         \
        __asm__ volatile(ROUNDS : "+r"(rounds) : : "cc");     \
        PROF_KEEP(#name);                                     \
    }

SPINNER(parse)
SPINNER(validate)

PROF_BENCH(pipeline)
{
    static volatile size_t rounds[] = {9000, 1000 + 100 * CHANGED};
    parse(100000);
    PROF_BENCH_LOOP {
        PROF_BENCH_UNTIMED {
            parse(50000);
        }
        parse(rounds[0]);
        validate(rounds[1]);
    }
}

#define GROWING(name, rounds)                     \
    PROF_BENCH(name, 16, 128, 1024)               \
    {                                             \
        size_t n = prof_bench_size();             \
        size_t log_n = (size_t)__builtin_ctzl(n); \
        PROF_KEEP(log_n);                         \
        PROF_BENCH_LOOP {                         \
            parse(20 + (rounds));                 \
        }                                         \
    }

GROWING(grows_constant, 0)
GROWING(grows_log, 3 * log_n)
GROWING(grows_linear, n)
GROWING(grows_linear_log, (n * log_n))
GROWING(grows_square, (n * n / 16))
GROWING(worsens, CHANGED ? n *n / 16 : 100 * n) /* and is yet cheaper at every size */

/* Leaves free chunks behind, which differ between the two builds. */
PROF_BENCH(litters)
{
    static void *blocks[200];
    for (size_t i = 0; i < 200; i++)
        blocks[i] = malloc(24 + i * (CHANGED ? 56 : 8));
    for (size_t i = 0; i < 200; i += 2)
        free(blocks[i]);
    PROF_BENCH_LOOP {
        parse(1);
    }
}

PROF_BENCH(uses_stack_and_heap)
{
    static char *volatile last;
    char text[3000] = {0};
    memset(text, 'x', sizeof text - 1);
    PROF_BENCH_LOOP {
        PROF_KEEP(text);
        last = strdup(text + 2900); /* each block comes from a new place */
        PROF_KEEP(strlen(text) + strlen(last));
    }
}

PROF_BENCH(faulty_crash)
{
    PROF_BENCH_LOOP {
        raise(SIGTERM);
    }
}

PROF_BENCH(faulty_input)
{
    prof_bench_fail("No input");
}

PROF_BENCH(faulty_exit)
{
    _exit(0);
}

PROF_BENCH(empty)
{
    PROF_BENCH_LOOP {
    }
}

static void *work(void *nothing)
{
    burn_us(1000);
    return nothing;
}

PROF_BENCH(delegates)
{
    PROF_BENCH_LOOP {
        pthread_t thread;
        pthread_create(&thread, NULL, work, NULL);
        pthread_join(thread, NULL);
    }
}

PROF_BENCH_MAIN()
