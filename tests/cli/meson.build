test('command', python, args: [files('command.py'), prof_command], suite: 'cli', timeout: 120)
test('files', python, args: [files('files.py'), prof_command], suite: 'cli', timeout: 120)

test('compare', python,
  args: [files('compare.py'), prof_command, sample_benchmarks],
  suite: 'benchmarks',
  timeout: 180,
)
counted = []
foreach changed : ['0', '1']
  counted += executable('counted-' + changed, '../testing/bench/counted.c',
    c_args: '-DCHANGED=' + changed,
    dependencies: [shared_dep, dependency('threads')],
    override_options: 'optimization=2',
  )
endforeach
test('benchmark instructions', python, args: [files('instructions.py'), prof_command, counted],
     suite: ['benchmarks', 'slow'], timeout: 180)
test('rank tests',
  executable('rank-tests', 'rank_tests.c', '../../cli/compare/rank_test.c', dependencies: [support_dep, internal_dep]),
  suite: 'benchmarks',
)
