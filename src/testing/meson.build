# Budgets and the fixture.
prof_sources += files('budget.c', 'budget_validity.c', 'explain.c', 'fixture.c', 'interval.c', 'top_stacks.c', 'attribution.c',
                      'crash_flush.c', 'visibility.c')

# Benchmarks.
prof_sources += files(
  'bench/benchmark.c', 'bench/figures.c', 'bench/flags.c', 'bench/inline_loop.c', 'bench/json.c', 'bench/loop.c',
  'bench/loop_timer.c', 'bench/machine.c', 'bench/main.c', 'bench/pass.c', 'bench/schedule.c', 'bench/statistics.c',
  'bench/suite.c', 'bench/table.c', 'bench/callgrind.c', 'bench/complexity.c', 'bench/instructions.c',
)
