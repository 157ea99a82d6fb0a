cli_sources = files(
  'input.c', 'main.c', 'output.c', 'progress.c', 'tables.c', 'terminal.c',
  'folders.c', 'time_range.c',
  'debug_files.c', 'debuginfod.c', 'symbolize.c',
  'convert.c', 'diff.c', 'doctor.c', 'merge.c', 'report.c',
  'compare.c', 'compare/blame.c', 'compare/comparison.c', 'compare/json_text.c', 'compare/program.c',
  'compare/rank_test.c', 'compare/report.c', 'compare/results.c', 'compare/turns.c', 'compare/growth.c',
  'compare/writer.c',
  'attach.c', 'attach/address_space.c', 'attach/events.c', 'attach/module_files.c', 'attach/modules.c',
  'attach/naming.c', 'attach/proc.c', 'attach/raw_tree.c', 'attach/records.c', 'attach/sampling.c', 'attach/tasks.c',
  'option_flags.c', 'result.c',
  'run.c', 'run_child.c', 'run_inbox.c', 'run_merge.c', 'run_program.c', 'run_summary.c',
)

# `prof run` looks for the preload library relative to itself first, so that a prefix can be moved.
preload_from_bin = get_option('libdir')
foreach part : get_option('bindir').split('/')
  preload_from_bin = '..' / preload_from_bin
endforeach
cli_arguments = [
  '-DPRELOAD_FOLDER="@0@"'.format(get_option('prefix') / get_option('libdir')),
  '-DPRELOAD_FOLDER_FROM_BIN="@0@"'.format(preload_from_bin),
]
cc.has_header('elfutils/debuginfod.h', required: true)
cli_dependencies = [internal_dep, dependency('libcjson', include_type: 'system')]

prof_command = executable('prof', cli_sources,
  c_args: strict_warnings + cli_arguments,
  dependencies: cli_dependencies,
  link_depends: preload_library,
  install: true,
)
install_man('prof.1')
