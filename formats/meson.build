prof_sources += files(
  'callgrind.c', 'description.c', 'folded.c', 'format.c', 'json.c', 'list.c', 'notes.c', 'pstats.c',
  'perfetto.c', 'values.c',
)
subdir('pprof')
subdir('html')
subdir('text')
subdir('readers')
