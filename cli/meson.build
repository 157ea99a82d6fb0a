cli_sources = files(
  'command.c', 'input.c', 'main.c', 'output.c', 'progress.c', 'tables.c', 'terminal.c',
  'convert.c', 'diff.c', 'doctor.c', 'merge.c', 'report.c',
  'compare.c', 'compare/blame.c', 'compare/comparison.c', 'compare/json_text.c', 'compare/program.c',
  'compare/rank_test.c', 'compare/report.c', 'compare/results.c', 'compare/turns.c',
)

prof_command = executable('prof', cli_sources,
  c_args: strict_warnings,
  dependencies: [internal_dep, dependency('libcjson', include_type: 'system')],
  install: true,
)
install_man('prof.1')
