/* Benchmarks for programs.py and for the tests of `prof compare`. */
#include <locale.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#include "tests/support/work.h"
#include "tests/testing/bench/bodies.h"

static uint64_t setting(const char *name, uint64_t usual)
{
    const char *text = getenv(name);
    return text ? strtoull(text, NULL, 10) : usual;
}

PROF_BENCH(burn, 100, 400)
{
    size_t us = prof_bench_size();
    printf("set-up of burn/%zu\n", us);
    burn_us(3000);
    prof_bench_set_items(us);
    prof_bench_set_bytes(1 << 20);
    PROF_BENCH_LOOP {
        burn_us(us);
    }
}

PROF_BENCH(nap)
{
    long us = (long)setting("NAP_US", 1000);
    PROF_BENCH_LOOP {
        sleep_us(us);
    }
}

PROF_BENCH(prepared)
{
    PROF_BENCH_LOOP {
        PROF_BENCH_UNTIMED {
            allocate(5000);
            PROF_BENCH_UNTIMED {
                sleep_us(200);
            }
            burn_us(600);
        }
        burn_us(200);
        allocate(100);
        allocate(28);
    }
}

static void *allocate_once(void *unused)
{
    allocate(1000000);
    return unused;
}

static void allocate_on_another_thread(void)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, allocate_once, NULL) == 0)
        pthread_join(thread, NULL);
}

PROF_BENCH(threaded)
{
    PROF_BENCH_LOOP {
        PROF_BENCH_UNTIMED {
            allocate_on_another_thread();
        }
        allocate_on_another_thread();
    }
}

PROF_BENCH(cold_start)
{
    bool is_warm = false;
    PROF_BENCH_LOOP {
        burn_us(is_warm ? 50 : 20000);
        is_warm = true;
    }
}

PROF_BENCH(one_outlier)
{
    static unsigned runs;
    uint64_t us = ++runs == 3 ? 100000 : 100;
    PROF_BENCH_LOOP {
        burn_us(us);
    }
}

PROF_BENCH(erratic)
{
    static unsigned runs;
    long us = ++runs % 2 ? 100 : 20000;
    PROF_BENCH_LOOP {
        sleep_us(us);
    }
}

PROF_BENCH(slow_set_up)
{
    sleep_us(400000);
    PROF_BENCH_LOOP {
        burn_us(50);
    }
}

PROF_BENCH(removed)
{
    uint64_t unread = 1;
    PROF_BENCH_LOOP {
        unread *= 3;
    }
    (void)unread;
}

PROF_BENCH(folded)
{
    PROF_BENCH_LOOP {
        PROF_KEEP(6 * 7);
    }
}

PROF_BENCH(tiny)
{
    PROF_BENCH_LOOP {
        COMPUTE_STEPS(30);
    }
}

#define STAGE(name)                       \
    KEPT static void name(uint64_t steps) \
    {                                     \
        COMPUTE_STEPS(steps);             \
    }

STAGE(parse)
STAGE(render)
STAGE(prepare)

PROF_BENCH(stages)
{
    uint64_t render_steps = setting("RENDER_STEPS", 10000);
    PROF_BENCH_LOOP {
        PROF_BENCH_UNTIMED {
            prepare(10000);
        }
        parse(30000);
        render(render_steps);
    }
}

PROF_BENCH(wanders)
{
    if (chdir("/") != 0)
        prof_bench_fail("It can't change folder");
    PROF_BENCH_LOOP {
        burn_us(10);
    }
}

int main(int argc, char **argv)
{
    if (!setlocale(LC_ALL, "") || (getenv("NEEDS_COMMA") && *localeconv()->decimal_point != ','))
        return 99;
    return prof_bench_main(argc, argv);
}
