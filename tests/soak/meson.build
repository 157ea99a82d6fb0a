soak_plugins = []
foreach size : ['100', '200000']
  soak_plugins += shared_module('plugin-' + size, 'plugin.c', c_args: ['-finstrument-functions', '-DBLOCK_SIZE=' + size])
endforeach

soak_hostility = static_library('hostility', 'hostility.c', 'exceptions.cpp',
  c_args: [
    '-finstrument-functions',
    '-DFIRST_PLUGIN="@0@"'.format(soak_plugins[0].full_path()),
    '-DSECOND_PLUGIN="@0@"'.format(soak_plugins[1].full_path()),
  ],
  cpp_args: '-finstrument-functions',
  include_directories: source_include,
)
soak = executable('soak', 'main.c', 'steering.c',
  link_with: soak_hostility,
  link_depends: soak_plugins,
  link_language: 'cpp',
  dependencies: [shared_dep, dependency('threads')],
)
test('soak', soak,
  args: '8',
  env: {'TSAN_OPTIONS': 'halt_on_error=1'},
  suite: 'soak',
  timeout: 120,
)
