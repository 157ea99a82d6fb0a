prof_sources += files(
  'diff.c', 'durations.c', 'functions.c', 'grid.c', 'lines.c', 'one_function.c', 'processes.c', 'report.c', 'text.c', 'threads.c',
  'locks.c', 'refusals.c', 'slow.c', 'tree.c',
)
