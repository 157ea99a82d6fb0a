instruction_tests = ['counts.c'] + (host_machine.cpu_family() == 'x86_64' ? ['interpreter.c'] : [])
test('instructions',
  executable('instructions', instruction_tests, dependencies: [support_dep, internal_dep], link_args: '-Wl,-z,lazy'),
  suite: 'instructions',
  timeout: 120,
)
