prof_sources += files(
  'app.c',
  'config.c',
  'config_watch.c',
  'entries.c',
  'output.c',
  'process_tree.c',
  'profiling.c',
  'run_report.c',
  'settings.c',
  'startup.c',
  'upload_settings.c',
)
shared_only_sources += files('at_load.c')
static_only_sources = files('stubs.c')
