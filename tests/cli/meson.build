test('command', python, args: [files('command.py'), prof_command], suite: 'cli', timeout: 120)

test('compare', python,
  args: [files('compare.py'), prof_command, sample_benchmarks],
  suite: 'benchmarks',
  timeout: 180,
)
test('rank tests',
  executable('rank-tests', 'rank_tests.c', '../../cli/compare/rank_test.c', dependencies: [support_dep, internal_dep]),
  suite: 'benchmarks',
)
