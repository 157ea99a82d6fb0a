prof_sources += files('outlet.c')
prof_sources += files(
  'app.c', 'config.c', 'endings.c', 'family.c', 'plan.c', 'profiling.c', 'signals.c', 'watch.c', 'writer.c',
)
