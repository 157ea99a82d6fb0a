prof_sources += files(
  'call_tree.c', 'check_frames.c', 'libc_startup.c',
  'copy.c', 'diff.c', 'durations.c', 'filter.c', 'gauges.c', 'notes.c', 'precision.c', 'lookup.c', 'merge.c', 'metric.c', 'duplicate_functions.c',
  'nodes.c', 'overloads.c', 'profile.c', 'query.c', 'recursion.c', 'short_name.c', 'sites.c', 'suggestions.c', 'summary.c', 'table.c',
)
prof_sources += files('noise.c', 'processes.c', 'sum.c')
prof_sources += files('slow_blocks.c', 'thinning.c', 'timeline.c', 'timeline_work.c')
prof_sources += files('hide.c', 'wrappers.c')
