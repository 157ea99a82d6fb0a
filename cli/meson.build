cli_sources = files(
  'command.c', 'input.c', 'main.c', 'output.c', 'progress.c', 'tables.c', 'terminal.c',
  'convert.c', 'diff.c', 'doctor.c', 'merge.c', 'report.c',
)

prof_command = executable('prof', cli_sources, c_args: strict_warnings, dependencies: internal_dep, install: true)
install_man('prof.1')
