/* Benchmarks that must be reported as failures. */
#include "tests/testing/bench/bodies.h"

PROF_BENCH(faulty_break)
{
    PROF_BENCH_LOOP {
        break;
    }
}

PROF_BENCH(faulty_return)
{
    unsigned turns = 0;
    PROF_BENCH_LOOP {
        if (++turns == 3)
            return;
    }
}

PROF_BENCH(faulty_no_loop)
{
}

PROF_BENCH(faulty_two_loops)
{
    PROF_BENCH_LOOP {
        burn_us(1);
    }
    PROF_BENCH_LOOP {
        burn_us(2);
    }
}

PROF_BENCH(faulty_nested)
{
    PROF_BENCH_LOOP {
        PROF_BENCH_LOOP {
            burn_us(1);
        }
    }
}

PROF_BENCH(faulty_into)
{
    prof_bench_stats stats;
    PROF_BENCH_LOOP_INTO(&stats) {
        burn_us(1);
    }
}

PROF_BENCH(faulty_untimed)
{
    PROF_BENCH_LOOP {
        PROF_BENCH_UNTIMED {
            break;
        }
    }
}

PROF_BENCH(faulty_size)
{
    size_t size = prof_bench_size();
    PROF_BENCH_LOOP {
        burn_us(size);
    }
}

PROF_BENCH(faulty_input)
{
    prof_bench_fail("No \"input\"\n\033[31m\xff");
    PROF_BENCH_LOOP {
        abort();
    }
}

/* Only in the pass that counts allocations, whose session must not be left running. */
PROF_BENCH(faulty_late)
{
    PROF_BENCH_LOOP {
        if (prof_is_running())
            return;
    }
}
