command_library = static_library('command', cli_sources,
  c_args: cli_arguments + ['-Dmain=command_main'],
  dependencies: [inject_dep, cli_dependencies],
)

# For every call in turn: SWEEP=all meson test faults --timeout-multiplier 0
test('faults',
  executable('faults', 'controls.c', 'files.c', 'main.c', 'sessions.c', 'sweep.c', 'trial.c',
    c_args: ['-g', '-DSAMPLES_FOLDER="@0@"'.format(meson.current_source_dir() / '../pprof/samples')],
    link_with: [command_library, subjects],
    dependencies: [inject_dep, support_dep, sample_dep],
  ),
  priority: 1, # the longest test goes first
  suite: ['faults', 'slow'],
  timeout: 600,
)
