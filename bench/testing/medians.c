#include <prof_test.h>

#include "bodies.h"

PROF_BENCH(chain, STEPS)
{
    uint64_t value = 1, steps = prof_bench_size();
    PROF_BENCH_LOOP {
        value = chain(value, steps);
    }
    PROF_KEEP(value);
}

PROF_BENCH_MAIN()
