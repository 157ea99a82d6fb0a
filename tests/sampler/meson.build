unoptimised = static_library('unoptimised', 'unoptimised.c', override_options: ['optimization=0'])
sampler_tests = executable('sampler',
  'accuracy.c', 'cxx.cpp', 'estimate.c', 'limits.c', 'masks.c', 'processes.c', 'sampling.c', 'signals.c', 'stacks.c',
  'lockstep.c', 'rings.c', 'threads.c', 'wall.c',
  link_with: unoptimised,
  dependencies: [support_dep, internal_dep],
)

test('sampler-estimate', sampler_tests, env: {'CK_RUN_CASE': 'estimate'}, suite: 'sampler')
test('sampler-lockstep', sampler_tests, env: {'CK_RUN_CASE': 'lockstep'}, suite: 'sampler')
foreach topic : ['accuracy', 'threads', 'wall', 'signals', 'processes', 'limits', 'rings']
  foreach name, suites : {topic: ['sampler'], topic + '-ordinary': ['sampler', 'slow']}
    test('sampler-' + name, sampler_tests, env: {'CK_RUN_CASE': name}, suite: suites, timeout: 180,
         kwargs: run_alone)
  endforeach
endforeach
foreach name : ['stacks', 'masks']
  test('sampler-' + name, sampler_tests, env: {'CK_RUN_CASE': name}, suite: 'sampler', timeout: 180, kwargs: run_alone)
endforeach

# Apart, because the sampler treats a program that has coroutines differently.
test('sampler-coroutines', executable('coroutines', 'coroutines.c', dependencies: [support_dep, internal_dep]),
     suite: 'sampler')
