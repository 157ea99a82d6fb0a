foreach program : ['blocks', 'server']
  executable(program, program + '.c',
    c_args: '-O2',
    dependencies: [shared_dep, dependency('threads')],
    include_directories: source_include,
    link_with: clocks,
  )
endforeach

executable('calls', 'calls.c', '../../tests/tracer/codecs.c',
  c_args: ['-O2', '-finstrument-functions'],
  dependencies: [shared_dep, cc.find_library('m')],
  include_directories: source_include,
)
