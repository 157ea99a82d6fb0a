#include <benchmark/benchmark.h>

#include "bodies.h"

static void time_chain(benchmark::State &state)
{
    uint64_t value = 1, steps = static_cast<uint64_t>(state.range(0));
    for ([[maybe_unused]] auto iteration : state)
        value = chain(value, steps);
    benchmark::DoNotOptimize(value);
}

BENCHMARK(time_chain)->Name("chain")->ArgsProduct({{STEPS}});

BENCHMARK_MAIN();
