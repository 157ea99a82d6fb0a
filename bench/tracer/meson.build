# Each program is built with libprof's hooks, and for comparison with glibc's empty ones, the floor's, or none.
clocks = static_library('tracer-clocks', '../../tests/support/work.c', include_directories: source_include)
traced = ['-O2', '-finstrument-functions']
calls_sources = files('calls.c', '../../tests/tracer/codecs.c')
floor = declare_dependency(link_with: shared_library('floor', 'floor.c', include_directories: source_include))
programs = [
  ['calls', calls_sources, traced, [shared_dep]],
  ['calls-empty', calls_sources, traced + ['-DPROF_DISABLE'], []],
  ['calls-floor', calls_sources, traced + ['-DPROF_DISABLE'], [floor]],
  ['shapes', 'shapes.c', traced, [shared_dep]],
  ['shapes-plain', 'shapes.c', ['-O2', '-DPROF_DISABLE'], []],
  ['passes', 'passes.c', traced, [shared_dep]],
]
foreach program : programs
  executable(program[0], program[1],
    c_args: program[2],
    dependencies: program[3] + [dependency('threads'), cc.find_library('m')],
    include_directories: source_include,
    link_with: clocks,
  )
endforeach
